"""The records of `vconv` and `vconv_021`. A field with `Align` in its name counts blocks."""

from search_spaces.arithmetic import ceil_div, round_up
from search_spaces.fields import Record
from search_spaces.launch import DataField, typed
from search_spaces.platforms import Platform
from search_spaces.transpose.problem import TransposeProblem
from search_spaces.transpose.record import to_record
from search_spaces.transpose.templates import vconv, vconv_021
from search_spaces.transpose.templates.base import SQUARE_EDGE, last_share, square_buffer_bytes
from search_spaces.transpose.templates.vconv import COLUMNS, PREFIXES, ROWS

_CORE_SPLIT = "AlignBlockFactor BlockFactor BlockCount AlignBlockTailFactor BlockTailFactor"
_MATRIX_STEPS = "UbAlignFactor UbFactor UbCount TailUbAlignFactor TailUbFactor"
_BATCH_STEPS = "UbAlignFactor UbFactor UbCount UbTailAlignFactor UbTailFactor"


def _chopped(length: int, piece: int, block: int = SQUARE_EDGE) -> tuple[int, ...]:
    """A piece in blocks and in elements, the count of pieces, and the last piece likewise."""
    piece = min(piece, length)
    last = last_share(length, piece)
    return piece // block, piece, ceil_div(length, piece), last // block, last


def _members(prefix: str, names: str, values: tuple[int, ...]) -> Record:
    return {prefix + name: value for name, value in zip(names.split(), values, strict=True)}


def vconv_fields(
    problem: TransposeProblem, platform: Platform, tiling: vconv.VconvTiling
) -> list[DataField]:
    record = to_record(problem, platform, tiling)
    padded, region = vconv.padded_matrix(problem), vconv.core_region(problem, tiling)
    sizes = {
        "AvailableUbSize": square_buffer_bytes(platform),
        **{
            name: record[name] for name in ("UsedCoreNum", "MainCoreLoopCount", "TailCoreLoopCount")
        },
        **_members("", "RLen CLen", problem.shape),
        **_members("", "RAlignBlock CAlignBlock", tuple(size // SQUARE_EDGE for size in padded)),
        **_members("", "RAlignBlockElem CAlignBlockElem", tuple(padded)),
    }
    splits: Record = {}
    steps: Record = {}
    for axis, prefix in enumerate(PREFIXES):
        share = region[axis]
        splits |= _members(f"{prefix}SplitPara.", _CORE_SPLIT, _chopped(padded[axis], share))
        step = tiling.step if axis == tiling.stepped_axis else share
        for core, length in (("MainCore", share), ("TailCore", last_share(padded[axis], share))):
            steps |= _members(f"{prefix}UbSplitPara.{core}", _MATRIX_STEPS, _chopped(length, step))
    modes = {name: record[name] for name in ("IsRSplit", "IsRCSplit")}
    return [*typed("int64_t", sizes), *typed("bool", modes), *typed("int64_t", splits | steps)]


def _batch_steps(
    problem: TransposeProblem, tiling: vconv_021.BatchTiling, axis: int
) -> tuple[int, ...]:
    length, padded = problem.shape[1 + axis], vconv_021.padded_matrix(problem, tiling)[axis]
    if tiling.splits_rows and axis == ROWS:
        blocks, rows, _, *last = _chopped(padded, tiling.core_rows)
        return blocks, rows, 1, *last
    in_ub_blocks = axis == COLUMNS and (tiling.splits_rows or tiling.stepped_axis == ROWS)
    block = problem.block_elements if in_ub_blocks else SQUARE_EDGE
    if axis == tiling.stepped_axis and (tiling.splits_rows or tiling.step < padded):
        return _chopped(
            round_up(length, vconv_021.step_granule(problem, tiling)), tiling.step, block
        )
    whole = ceil_div(length, block), padded
    return *whole, 1, *whole


def batch_fields(
    problem: TransposeProblem, platform: Platform, tiling: vconv_021.BatchTiling
) -> list[DataField]:
    record = to_record(problem, platform, tiling)
    sizes = {
        "AvailableUbSize": square_buffer_bytes(platform),
        "UsedCoreNum": record["UsedCoreNum"],
        **_members("", "NLen HLen WLen", problem.shape),
        **_members(
            "", "HAlignBlockElem WAlignBlockElem", tuple(vconv_021.padded_matrix(problem, tiling))
        ),
        **{name: record[name] for name in ("NPerCore", "NTailCore", "UbLoopCount")},
    }
    splits = {name: record[name] for name in ("HPerCore", "HTailCore")}
    for axis, prefix in enumerate(PREFIXES):
        splits |= _members(
            f"{prefix}UbSplitPara.", _BATCH_STEPS, _batch_steps(problem, tiling, axis)
        )
    modes = {name: record[name] for name in ("UseRConv", "UseHSplit")}
    return [*typed("int64_t", sizes), *typed("bool", modes), *typed("int64_t", splits)]
