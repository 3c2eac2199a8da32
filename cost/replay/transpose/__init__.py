"""Replay of the nine kernels of Transpose."""

from typing import Any

from cost.replay.launch import require_true_fields
from cost.replay.run import Run, compare
from cost.replay.transpose import copies, shuffles
from cost.replay.transpose.tensors import Tensors

_WALKS = {
    "tensor_move": copies.tensor_move,
    "small_shape": copies.small_shape,
    "n_last": copies.n_last,
    "cut_once": copies.cut,
    "cut_twice": copies.cut,
    "big_dim": copies.big_dim,
    "gather": shuffles.gather,
    "vconv": shuffles.vconv,
    "vconv_021": shuffles.vconv_021,
}


def walk(problem: Any, tiling: Any, run: Run) -> None:
    tensors = Tensors(problem, run)
    _WALKS[tiling.template](tensors, tiling)
    require_true_fields(tiling.misstated)
    if run.computes:
        reference = tensors.input.reshape(problem.shape).transpose(problem.perm)
        compare(tensors.output.reshape(reference.shape), reference)
