"""Holding the model against times measured on devices, and fitting its rates to them."""
