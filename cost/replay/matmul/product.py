"""The matrices of a product, and the proof that every term of it is added once."""

from typing import Any

import numpy as np

from cost.replay.coverage import Coverage
from cost.replay.run import Run, compare
from search_spaces.dtypes import DTYPE_BYTES


class Product:
    """C = A @ B + bias. Both operands are indexed [width, k], however they are stored."""

    def __init__(self, problem: Any, bias_dtype: str | None, run: Run) -> None:
        self.problem, self.run = problem, run
        m, n, k = problem.m, problem.n, problem.k
        self.element_bytes = DTYPE_BYTES[problem.dtype]
        self.output_bytes = DTYPE_BYTES[problem.out_dtype or problem.dtype]
        self.bias_bytes = DTYPE_BYTES[bias_dtype or "float32"] if problem.bias else 0
        self.a, self.b, self.bias = run.seeded(m, k), run.seeded(n, k), run.seeded(n)
        self.output = run.blank(m, n)
        self.terms = Coverage((m, n, k), "output at [row, column, k] =")

    def clear_output(self) -> None:
        if self.run.computes:
            self.output.fill(0)

    def check_result(self) -> None:
        if self.run.computes:
            reference = np.matmul(self.a, self.b.T, dtype=np.float64)
            compare(self.output, reference + self.bias if self.bias_bytes else reference)
