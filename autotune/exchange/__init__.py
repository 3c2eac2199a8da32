"""Knowledge in and out: CANN banks, C++ headers and our own JSON Lines."""
