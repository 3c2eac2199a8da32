"""Timing candidates on the user's own device."""
