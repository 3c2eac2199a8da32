"""The work of one block under the MDL loop nest, for any kernel built on the Matmul API.

Extents count elements and are clipped to the matrix by the caller. `passes` and `repeats` may be
fractions, for a core whose blocks differ in size.
"""

from typing import NamedTuple

import numpy as np

from cost.cube import CubeSteps, precision_of
from cost.machine import Machine
from cost.work import MATRIX_TO_GM, MATRIX_TO_L1, ComputeTime, Overlap, Traffic, pieces
from search_spaces.arithmetic import BLOCK_BYTES, CUBE_EDGE, Column, minimum, round_up
from search_spaces.matmul.geometry import Geometry, Operand
from search_spaces.platforms import ARCH_950, MAX_CORES

_LINE_BYTES, _LINE_BYTES_950 = 512, 128  # The alignment that the vendor asks of a copy.
_ATOMIC_ACCESSES = 2  # An atomic add reads what it then writes.


class Cut(NamedTuple):
    """One axis of a block, and of the tiles in which it is moved."""

    extent: Column
    tile: Column

    @property
    def tiles(self) -> Column:
        return pieces(self.extent, self.tile)


def unused_line_share(product: Geometry, element_bytes: int, pitch: int, row: Cut) -> Column:
    """Memory serves whole lines. This is the mean share of one that a copied row wastes at its
    two ends, given that rows start at multiples of the pitch, the extent and the tile."""
    line = _LINE_BYTES_950 if product.platform.arch == ARCH_950 else _LINE_BYTES
    line //= element_bytes
    offsets = pitch | line | row.extent | minimum(row.tile, row.extent)
    return 1 - (offsets & -offsets) / line


def operand_traffic(
    product: Geometry, operand: Operand, width: Cut, depth: Cut, passes: Column, overlap: Column
) -> Traffic:
    """A strip of A or B, read from GM into L1 `passes` times. NZ is stored in whole lines."""
    row, across = (depth, width) if operand.k_contiguous else (width, depth)
    pitch = product.k if operand.k_contiguous else operand.width
    unused = 0.0 if operand.nz else unused_line_share(product, operand.element_bytes, pitch, row)
    row_tiles = passes * row.tiles
    row_bytes = operand.element_bytes * minimum(row.tile, row.extent)
    narrow_rows = row_tiles * across.extent * ((row_bytes <= BLOCK_BYTES) & (not operand.nz))
    return Traffic(
        operand.name,
        MATRIX_TO_L1,
        bytes=passes * (float(operand.element_bytes) * width.extent * depth.extent),
        transfers=row_tiles * across.tiles,
        rows=row_tiles * across.extent * unused,
        overlap=overlap,
        extra=(("narrow_row_cycles", narrow_rows),),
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
    unused = 0.0 if product.c_nz else unused_line_share(product, size, product.n, columns)
    accesses = passes * (1.0 + (_ATOMIC_ACCESSES - 1) * atomic)
    return Traffic(
        "C",
        MATRIX_TO_GM,
        bytes=accesses * size * rows.extent * columns.extent,
        transfers=passes * rows.tiles * columns.tiles,
        rows=accesses * rows.extent * columns.tiles * unused,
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
