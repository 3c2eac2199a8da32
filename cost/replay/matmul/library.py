"""The Matmul API's MDL loop nest, which a user's kernel and MatMulV3 both call."""

from typing import Any, NamedTuple

from cost.replay.errors import require, require_multiples, require_positive
from cost.replay.loops import Loop, as_slice
from cost.replay.matmul.operand import Operand, OperandPlan, Strip
from cost.replay.matmul.product import Product
from cost.replay.run import Buffer, Data, Run
from search_spaces.arithmetic import ACCUMULATOR_BYTES, BLOCK_BYTES, CUBE_EDGE, round_up
from search_spaces.platforms import ARCH_310P

_NO_FETCH = range(0)


class Call(NamedTuple):
    """The part of the product that one call computes, and where its result goes."""

    rows: range
    columns: range
    depths: range
    target: Data
    target_bytes: int  # Of one element.
    atomic: bool = False

    @property
    def outline(self) -> tuple[int, int, int, bool, bool]:
        is_first = self.depths.start == 0
        return len(self.rows), len(self.columns), len(self.depths), is_first, self.atomic


class _Step(NamedTuple):
    """One base block along K, with the L1 tiles that are fetched before it."""

    depths: range
    fetch_a: range
    fetch_b: range


def check_fields(tiling: Any, element_bytes: int) -> None:
    require_positive(
        {
            "singleCoreM": tiling.core_m,
            "singleCoreN": tiling.core_n,
            "singleCoreK": tiling.core_k,
            "baseM": tiling.base_m,
            "baseN": tiling.base_n,
            "baseK": tiling.base_k,
            "stepM": tiling.step_m,
            "stepN": tiling.step_n,
            "stepKa": tiling.step_ka,
            "stepKb": tiling.step_kb,
        }
    )
    require_multiples({"baseM": tiling.base_m, "baseN": tiling.base_n}, CUBE_EDGE)
    require_multiples({"baseK": tiling.base_k}, BLOCK_BYTES // element_bytes)
    copies = {"dbL0A": tiling.l0a_buffers, "dbL0B": tiling.l0b_buffers, "dbL0C": tiling.l0c_buffers}
    for name, count in copies.items():
        require(count in (1, 2), f"{name} is {count}, but the kernel has one buffer or two")
    require(tiling.order in (0, 1), f"the kernel has no iterateOrder {tiling.order}")


def _plans(problem: Any, tiling: Any) -> tuple[OperandPlan, OperandPlan]:
    copies = min(tiling.l0a_buffers, tiling.l0b_buffers)
    a = tiling.base_m, tiling.base_k, tiling.step_m, tiling.step_ka, tiling.depth_a
    b = tiling.base_n, tiling.base_k, tiling.step_n, tiling.step_kb, tiling.depth_b
    return (
        OperandPlan("A", *a, copies, rows_along_k=not problem.trans_a),
        OperandPlan("B", *b, copies, rows_along_k=problem.trans_b),
    )


class Library:
    """Nothing stays in L1 from one call to the next."""

    def __init__(self, product: Product, tiling: Any, run: Run) -> None:
        self.product, self.tiling, self.run = product, tiling, run
        check_fields(tiling, product.element_bytes)
        sums_bytes = tiling.base_m * tiling.base_n * ACCUMULATOR_BYTES
        self._l0c = run.reserve("L0C", "sums", sums_bytes, tiling.l0c_buffers)
        plan_a, plan_b = _plans(product.problem, tiling)
        self._a = Operand(plan_a, product.a, product.element_bytes, run)
        self._b = Operand(plan_b, product.b, product.element_bytes, run)
        self._bias_buffers: list[tuple[Buffer, int]] = []
        if run.platform.arch == ARCH_310P:
            run.remarks.append("The passage of operands and results through UB is not walked")
        elif product.bias_bytes:
            for memory, size in ("L1", product.bias_bytes), ("the bias table", ACCUMULATOR_BYTES):
                self._bias_buffers.append((run.reserve(memory, "bias", tiling.base_n * size), size))
        self._steps: dict[int, Loop[_Step]] = {}

    def multiply(self, call: Call) -> None:
        run, whole = self.run, range(len(call.depths))
        sides = [
            (self._a, self._a.begin(call.rows, call.depths)),
            (self._b, self._b.begin(call.columns, call.depths)),
        ]
        rows_outside = bool(self.tiling.order)
        (outer, outer_strips), (inner, inner_strips) = sides if rows_outside else reversed(sides)
        # A tile that spans K stays until another takes its place.
        outer_stays, inner_stays = (side.tile_depth >= len(whole) for side in (outer, inner))
        loaded_once = inner_stays and len(inner_strips.items) == 1
        if loaded_once:
            inner.load(inner_strips.items[0].span, whole)
        for outer_strip in run.each(outer_strips):
            if outer_stays:
                outer.load(outer_strip.span, whole)
            for inner_strip in run.each(inner_strips):
                if inner_stays and not loaded_once:
                    inner.load(inner_strip.span, whole)
                self._cross(call, outer_strip, inner_strip)

    def _cross(self, call: Call, outer_strip: Strip, inner_strip: Strip) -> None:
        for inner in self.run.each(inner_strip.blocks):
            for outer in self.run.each(outer_strip.blocks):
                rows, columns = (outer, inner) if self.tiling.order else (inner, outer)
                self._output_block(call, rows, columns)

    def _steps_along(self, depth: int) -> Loop[_Step]:
        if depth not in self._steps:
            shorter, longer = sorted((self._a.tile_depth, self._b.tile_depth))
            require(
                longer >= depth or longer % shorter == 0,
                f"L1 tiles of {shorter} and {longer} along K do not nest, so the K loop reads "
                "past the end of one",
            )

            def fetch(operand: Operand, start: int) -> range:
                if operand.tile_depth >= depth or start % operand.tile_depth:
                    return _NO_FETCH
                return range(start, min(start + operand.tile_depth, depth))

            steps = (
                _Step(block, fetch(self._a, block.start), fetch(self._b, block.start))
                for block in self.run.cut(range(depth), self.tiling.base_k)
            )
            self._steps[depth] = Loop(steps, lambda step: tuple(map(len, step)))
        return self._steps[depth]

    def _initial_sums(self, call: Call, columns: range) -> Data:
        """The bias goes into the first slice of K alone."""
        product = self.product
        if not product.bias_bytes or call.depths.start:
            return 0
        for buffer, entry_bytes in self._bias_buffers:
            buffer.fill(len(columns) * entry_bytes)
        self.run.move("bias", len(columns) * product.bias_bytes)
        return self.run.computes and product.bias[as_slice(columns, -call.columns.start)]

    def _output_block(self, call: Call, rows: range, columns: range) -> None:
        run, a, b, sums = self.run, self._a, self._b, self._l0c
        padded = round_up(len(rows), CUBE_EDGE) * round_up(len(columns), CUBE_EDGE)
        sums.fill(padded * ACCUMULATOR_BYTES, self._initial_sums(call, columns))
        for depths, fetch_a, fetch_b in run.each(self._steps_along(len(call.depths))):
            if fetch_a:
                a.load(rows, fetch_a)
            if fetch_b:
                b.load(columns, fetch_b)
            left, right = a.to_l0(rows, depths), b.to_l0(columns, depths)
            if run.computes:
                sums.data = sums.data + left @ right.T
        accesses = 2 if call.atomic else 1  # An atomic add reads what it then writes.
        run.move("C", accesses * len(rows) * len(columns) * call.target_bytes)
        if run.computes:
            where = as_slice(rows, -call.rows.start), as_slice(columns, -call.columns.start)
            call.target[where] = call.target[where] + sums.data if call.atomic else sums.data
