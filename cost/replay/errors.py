"""The two ways in which a walk ends early. Messages are clauses, without a full stop."""


class KernelFaultError(Exception):
    """The kernel would overflow a buffer, miss an output or compute a wrong one."""


class NotCoveredError(Exception):
    """Replay cannot say: the kernel variant is unknown to it, or the walk too long."""


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise KernelFaultError(otherwise)


def require_positive(sizes: dict[str, int]) -> None:
    for name, size in sizes.items():
        if size < 1:
            raise KernelFaultError(f"{name} is {size}, so the kernel makes no progress")


def require_multiples(sizes: dict[str, int], unit: int) -> None:
    for name, size in sizes.items():
        if size % unit:
            raise KernelFaultError(f"{name} is {size}, but the hardware moves units of {unit}")
