"""Timing candidates on a device, and learning from what it says."""
