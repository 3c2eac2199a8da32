"""The matrices of a product, and the proof that every term of it is added once."""

from typing import Any, NamedTuple

import numpy as np

from cost.replay.coverage import Coverage
from cost.replay.run import Data, Run, compare
from search_spaces.arithmetic import Column, ceil_div
from search_spaces.dtypes import DTYPE_BYTES, FOUR_BIT_DTYPES

SCALE_GROUP = 32  # The elements along K that share one byte of MX scale.


class Matrix(NamedTuple):
    """A or B, indexed [width, k] however it is stored."""

    values: Data
    position: str = "GM"
    sparse: bool = False
    scales: "Matrix | None" = None  # With one value for every element that it scales.

    def scaled(self) -> Data:
        return self.values * self.scales.values if self.scales else self.values


class Product:
    """C = A @ B + bias. The built-in operators have all of it in GM, and dense."""

    def __init__(self, problem: Any, bias_dtype: str | None, run: Run) -> None:
        self.problem, self.run = problem, run
        m, n, k = problem.m, problem.n, problem.k
        is_packed = problem.dtype in FOUR_BIT_DTYPES
        self.element_bytes: Column = 0.5 if is_packed else DTYPE_BYTES[problem.dtype]
        self.output_bytes = DTYPE_BYTES[problem.out_dtype or problem.dtype]
        self.bias_bytes = DTYPE_BYTES[bias_dtype or "float32"] if problem.bias else 0
        self.a, self.b = Matrix(run.seeded(m, k)), Matrix(run.seeded(n, k))
        self.bias, self.bias_position = run.seeded(n), "GM"
        self.factors: Matrix | None = None  # One for each column of C.
        self.output = run.blank(m, n)
        self.terms = Coverage((m, n, k), "output at [row, column, k] =")

    def clear_output(self) -> None:
        if self.run.computes:
            self.output.fill(0)

    def check_result(self) -> None:
        if self.run.computes:
            sums = np.matmul(self.a.scaled(), self.b.scaled().T, dtype=np.float64)
            sums = sums + self.bias if self.bias_bytes else sums
            compare(self.output, sums * self.factors.values if self.factors else sums)


class ApiProduct(Product):
    """With the options of a kernel of the user's own."""

    def __init__(self, problem: Any, run: Run) -> None:
        super().__init__(problem, problem.bias_dtype, run)
        self.a = self._placed(self.a, problem.a_pos, problem.scale_a_pos, problem.m)
        self.b = self._placed(self.b, problem.b_pos, problem.scale_b_pos, problem.n)
        self.b = self.b._replace(sparse=bool(problem.sparse))
        self.bias_position = problem.bias_pos or "GM"
        if problem.dequant == "TENSOR":
            self.factors = Matrix(run.seeded(problem.n))

    def _placed(
        self, matrix: Matrix, position: str | None, scale_position: str | None, width: int
    ) -> Matrix:
        matrix, k = matrix._replace(position=position or "GM"), self.problem.k
        if not self.problem.mx:
            return matrix
        scales = self.run.seeded(width, ceil_div(k, SCALE_GROUP))
        if self.run.computes:  # 1 or 2, which keeps every sum exact.
            scales = np.repeat(1 + (scales > 0), SCALE_GROUP, axis=1)[:, :k].astype(np.float32)
        return matrix._replace(scales=Matrix(scales, scale_position or matrix.position))
