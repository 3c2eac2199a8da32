"""What each of CANN's two tilers decides."""

from typing import NamedTuple, TypeAlias

from search_spaces.arithmetic import Column


class BankTiling(NamedTuple):
    """A bank record, or the TBE heuristic's answer in the same form. Sizes count elements."""

    parts_m: Column
    parts_n: Column
    base_m: Column
    base_n: Column
    base_k: Column
    load_ka: Column  # The length along K of one load into L1.
    load_kb: Column
    a_buffers: Column = 2
    b_buffers: Column = 2
    l0c_buffers: Column = 1
    step_m: Column = 1  # Base blocks across one load into L1.
    step_n: Column = 1
    parts_k: Column = 1
    # Fields of an imported record that shape nothing here, where they differ from the usual.
    inert: tuple[tuple[str, int], ...] = ()


# How the basic tiler's kernels deal blocks: in consecutive runs. They read UNDECIDED as rows.
UNDECIDED, ALONG_ROWS, ALONG_COLUMNS = range(3)


class BasicTiling(NamedTuple):
    """The basic tiler's answer, which no bank can replace. A core takes many base blocks."""

    cores: int
    core_m: int
    core_n: int
    core_k: int
    base_m: int
    base_n: int
    base_k: int
    depth_a: int
    depth_b: int
    step_ka: int
    step_kb: int
    l0c_buffers: int = 1
    step_m: int = 1
    step_n: int = 1
    order: int = 0
    l0a_buffers: int = 2
    l0b_buffers: int = 2
    l2_tiles_m: int = 1
    l2_tiles_n: int = 1
    l2_blocks_m: int = 0
    l2_blocks_n: int = 0
    l2_order: int = ALONG_ROWS
    vector_rows: int = 0  # That a vector core scales at a time, in a mixed problem.


QuantTiling: TypeAlias = BankTiling | BasicTiling
