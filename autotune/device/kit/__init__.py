"""What is copied into every device kit. It runs on Python 3.8 and imports nothing of ours."""
