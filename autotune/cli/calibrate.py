"""`autotune calibrate`."""


def calibrate() -> None:
    """Not built yet."""
