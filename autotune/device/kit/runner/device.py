"""torch and torch_npu, and seeded inputs on the NPU. Only a worker process makes a Device."""

from __future__ import annotations

from importlib import import_module
from typing import Any, Sequence

from .manifest import KitError

_FRACTAL_NZ = 29
_INT8_LIMIT = 127
_LIMIT_PER_SPREAD = 3**0.5  # Of uniform values.
INT8_SPREAD = _INT8_LIMIT / _LIMIT_PER_SPREAD
_INTEGER_POISON = 0x55
_SEED = 0


class Device:
    def __init__(self, index: int) -> None:
        try:
            self.torch: Any = import_module("torch")
            self.torch_npu: Any = import_module("torch_npu")
        except (ImportError, OSError, RuntimeError) as error:
            raise KitError(
                f"torch_npu cannot be imported ({error}); "
                "run this on the NPU host, with CANN's set_env.sh sourced"
            ) from None
        self.index, self.npu = index, self.torch.npu
        if not self.npu.is_available() or not 0 <= index < self.npu.device_count():
            raise KitError(f"torch_npu finds no NPU number {index}; see `npu-smi info`")
        self.npu.set_device(index)
        self.npu.set_compile_mode(jit_compile=False)

    def dtype(self, name: str) -> Any:
        return getattr(self.torch, name)

    def reset(self) -> None:
        """A problem gets the same inputs and settings in every process, whatever ran before."""
        self.torch.manual_seed(_SEED)
        # With internal formats on, a convolution takes a path that reads no bank.
        self.npu.config.allow_internal_format = False

    def random(self, shape: Sequence[int], dtype: str, spread: float = 1.0) -> Any:
        """Values of both signs. `spread` is their standard deviation, but int8 fills its range."""
        if dtype.startswith("int"):
            limit = _INT8_LIMIT if dtype == "int8" else int(spread * _LIMIT_PER_SPREAD)
            return self.torch.randint(
                -limit, limit + 1, tuple(shape), dtype=self.dtype(dtype)
            ).npu()
        return (self.torch.randn(tuple(shape)) * spread).to(self.dtype(dtype)).npu()

    def scales(self, length: int, dtype: str, typical: float) -> Any:
        """Positive values near `typical`."""
        percents = self.torch.randint(50, 150, (length,), dtype=self.dtype("int32"))
        return (percents.float() * (typical / 100)).to(self.dtype(dtype)).npu()

    def matrix(
        self,
        rows: int,
        columns: int,
        dtype: str,
        transposed: bool = False,
        layout: str = "ND",
        spread: float = 1.0,
    ) -> Any:
        """CANN takes a transposed view of a dense matrix for a transposed operand."""
        stored = self.random((columns, rows) if transposed else (rows, columns), dtype, spread)
        if layout == "NZ":
            self.npu.config.allow_internal_format = True
            stored = self.torch_npu.npu_format_cast(stored, _FRACTAL_NZ)
        return stored.t() if transposed else stored

    def zeros(self, shape: Sequence[int], dtype: str) -> Any:
        return self.torch.zeros(tuple(shape), dtype=self.dtype(dtype)).npu()

    def poisoned(self, shape: Sequence[int], dtype: str) -> Any:
        """A buffer in which an element that a kernel leaves unwritten stands out."""
        poison = _INTEGER_POISON if dtype.startswith("int") else float("nan")
        return self.torch.full(tuple(shape), poison, dtype=self.dtype(dtype)).npu()
