"""The search of one problem's space."""
