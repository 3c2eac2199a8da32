"""The program behind `run.py`."""
