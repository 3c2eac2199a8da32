"""`autotune verify`."""


def verify() -> None:
    """Not built yet."""
