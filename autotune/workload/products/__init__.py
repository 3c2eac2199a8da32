"""What the operators that multiply matrices share."""
