"""The work of one block under the MDL loop nest, for any kernel built on the Matmul API.

Extents count elements and are clipped to the matrix by the caller. `passes` and `repeats` may be
fractions, for a core whose blocks differ in size.
"""

from typing import NamedTuple

import numpy as np

from cost.cube import CubeSteps, precision_of
from cost.machine import Machine
from cost.work import MATRIX_TO_GM, MATRIX_TO_L1, ComputeTime, Overlap, Traffic, Work, pieces
from search_spaces.arithmetic import BLOCK_BYTES, CUBE_EDGE, Column, minimum, round_up, where
from search_spaces.matmul.geometry import Geometry, Operand
from search_spaces.platforms import ARCH_950, MAX_CORES

_LINE_BYTES, _LINE_BYTES_950 = 512, 128  # The alignment that the vendor asks of a copy.
_SECTOR_BYTES = 128  # Of a longer line. Timings show a second, steeper step below this.
_ATOMIC_ACCESSES = 2  # An atomic add reads what it then writes.


class Cut(NamedTuple):
    """One axis of a block, and of the tiles in which it is moved."""

    extent: Column
    tile: Column

    @property
    def tiles(self) -> Column:
        return pieces(self.extent, self.tile)


def _line_bytes(product: Geometry) -> int:
    return _LINE_BYTES_950 if product.platform.arch == ARCH_950 else _LINE_BYTES


def _unused_share(unit: int, pitch: int, row: Cut) -> Column:
    """Memory serves whole units. This is the mean share of one that a copied row wastes at its
    two ends, given that rows start at multiples of the pitch, the extent and the tile."""
    offsets = pitch | unit | row.extent | minimum(row.tile, row.extent)
    return 1 - (offsets & -offsets) / unit


def operand_traffic(
    product: Geometry, operand: Operand, width: Cut, depth: Cut, passes: Column, overlap: Column
) -> Traffic:
    """A strip of A or B, read from GM into L1 `passes` times. NZ is stored in whole lines."""
    row, across = (depth, width) if operand.rows_along_k else (width, depth)
    pitch = operand.storage.pitch or (product.k if operand.rows_along_k else operand.width)
    size, line_bytes = operand.element_bytes, _line_bytes(product)
    row_tiles = passes * row.tiles
    rows = 0.0 if operand.nz else row_tiles * across.extent
    narrow = size * minimum(row.tile, row.extent) <= BLOCK_BYTES
    extra = [("narrow_row_cycles", rows * narrow)]
    if line_bytes > _SECTOR_BYTES:
        unused_sectors = rows * _unused_share(int(_SECTOR_BYTES / size), pitch, row)
        extra.append(("unused_sector_cycles", unused_sectors))
    return Traffic(
        operand.name,
        MATRIX_TO_L1,
        bytes=passes * (float(size) * width.extent * depth.extent),
        transfers=row_tiles * across.tiles,
        rows=rows * _unused_share(int(line_bytes / size), pitch, row),
        overlap=overlap,
        extra=tuple(extra),
    )


def bias_traffic(product: Geometry, columns: Cut, passes: Column) -> tuple[Traffic, ...]:
    """One load for each base block of the output; nothing without a bias."""
    if not product.bias_bytes:
        return ()
    moved = passes * float(product.bias_bytes) * columns.extent
    return (Traffic("bias", MATRIX_TO_L1, moved, passes * columns.tiles, 0.0, Overlap.FULL),)


def result_traffic(
    product: Geometry,
    rows: Cut,
    columns: Cut,
    passes: Column,
    overlap: Column,
    *,
    element_bytes: int | None = None,
    atomic: Column = False,
) -> Traffic:
    """A block of C, stored one base block at a time; in the output type unless one is given."""
    size = element_bytes or product.output_bytes
    pitch = product.c_storage.pitch or product.n
    unused = 0.0 if product.c_nz else _unused_share(_line_bytes(product) // size, pitch, columns)
    adjoining = minimum(columns.tile, columns.extent) >= pitch  # Such rows form one run.
    accesses = passes * (1.0 + (_ATOMIC_ACCESSES - 1) * atomic)
    return Traffic(
        "C",
        MATRIX_TO_GM,
        bytes=accesses * size * rows.extent * columns.extent,
        transfers=passes * rows.tiles * columns.tiles,
        rows=accesses * rows.extent * columns.tiles * where(adjoining, 0.0, unused),
        overlap=overlap,
    )


def cube_steps(
    product: Geometry, rows: Cut, columns: Cut, depth: Cut, repeats: Column, doubled: Column
) -> CubeSteps:
    """The tiles are base blocks. Nothing stays in L0, and edges are padded to whole fractals."""
    height, width = round_up(rows.extent, CUBE_EDGE), round_up(columns.extent, CUBE_EDGE)
    length = repeats * 1.0 * round_up(depth.extent, product.fractal_k)
    row_tiles, column_tiles = rows.tiles, columns.tiles
    products = repeats * row_tiles * column_tiles * depth.tiles
    return CubeSteps(
        precision_of(product.dtype, product.hf32),
        macs=length * height * width,
        products=products,
        l0a_bytes=length * product.element_bytes * height * column_tiles,
        l0b_bytes=length * product.element_bytes * width * row_tiles,
        l0_loads=2 * products,
        overlapped_share=doubled * (1 - 1 / np.maximum(products, 1)),
    )


def through_the_api(work: Work) -> Work:
    """The Matmul API works out every load and product at run time, on the scalar unit."""
    assert isinstance(work.compute, CubeSteps)
    loads = (("transfer_cycles", load.transfers) for load in work.loads)
    return work._replace(issued=(*loads, ("product_issue_cycles", work.compute.products)))


class VectorPass(NamedTuple):
    """The vector cores sweep some data while the cubes wait, as when C is zeroed."""

    bytes: Column  # Read and written, by the whole chip.
    cores: Column = MAX_CORES  # Cube cores launched; each brings its vector cores.
    gm_bytes: Column = 0.0
    reorders: bool = False

    def time(self, machine: Machine) -> ComputeTime:
        chip, rates = machine.platform, machine.rates
        cycles_per_byte = (
            1 / rates["ub_load_bytes_per_cycle"]
            + self.reorders * rates["scattered_cycles_per_byte"]
        )
        rate = np.minimum(
            rates["l2_bytes_per_core_cycle"] * chip.cube_cores,
            self.cores * chip.vector_cores / chip.cube_cores / cycles_per_byte,
        )
        moving = np.maximum(machine.microseconds(self.bytes / rate), machine.gm_us(self.gm_bytes))
        waking = (self.bytes > 0) * rates["vector_start_us"]
        elapsed = waking + moving
        return ComputeTime(elapsed, {"vector": elapsed})
