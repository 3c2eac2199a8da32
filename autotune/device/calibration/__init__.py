"""From files of measured times to the model's work for each row."""
