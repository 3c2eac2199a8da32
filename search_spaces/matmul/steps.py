"""How the vendor's tilers turn L1 depths into K steps."""

from search_spaces.arithmetic import round_down

_SHORT_RUN_BYTES, _LONG_RUN_BYTES = 256, 512


def trim_step(step: int, base_k: int, element_bytes: float, k: int) -> int:
    """Shorten a K step so that each copied row is a multiple of 512 bytes, or else of 256."""
    block_bytes = int(base_k * element_bytes)
    run_bytes = step * block_bytes
    unit = _LONG_RUN_BYTES if run_bytes > _LONG_RUN_BYTES else _SHORT_RUN_BYTES
    if unit % block_bytes or run_bytes <= _SHORT_RUN_BYTES or step * base_k >= k:
        return step
    return int(round_down(step, unit // block_bytes))


def nest_steps(step_ka: int, step_kb: int) -> tuple[int, int]:
    """Lower the larger step to a multiple of the smaller."""
    if not (smaller := min(step_ka, step_kb)):
        return step_ka, step_kb
    return round_down(step_ka, smaller), round_down(step_kb, smaller)


def double_buffered_steps(
    depth_a: int, depth_b: int, base_k: int, element_bytes: float, k: int
) -> tuple[int, int]:
    """stepKa and stepKb for two tiles of each operand within these depths."""
    step_ka, step_kb = (trim_step(d // 2, base_k, element_bytes, k) for d in (depth_a, depth_b))
    return nest_steps(step_ka, step_kb)
