"""One module or folder for each operator; `ways_in.py` says what it holds."""
