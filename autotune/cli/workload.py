"""`autotune workload`."""


def workload() -> None:
    """Not built yet."""
