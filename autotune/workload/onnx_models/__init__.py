"""ONNX models, by shape inference and without their weights."""

import onnx
import onnx.inliner
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]

from autotune.workload.census import Census
from autotune.workload.expansion import RawLine
from autotune.workload.onnx_models.graph import Graph, bind_sizes
from autotune.workload.onnx_models.nodes import read_node
from autotune.workload.onnx_models.weights import without_weights
from autotune.workload.options import ReadOptions
from autotune.workload.streams import MIB, Source
from autotune.workload.ways_in import Readers, UnknownValueError
from search_spaces.errors import AutotuneError, ProblemError, suggest
from search_spaces.fields import read_field, read_integer, require_within

MAX_MODEL_BYTES = 2048 * MIB  # Protobuf's own limit; larger models keep their weights outside.
_MAX_SIZE = 2**31 - 1
_BROKEN_MODEL = (
    DecodeError,
    onnx.checker.ValidationError,
    onnx.shape_inference.InferenceError,
    RuntimeError,
    ValueError,
)


def read_model(source: Source, options: ReadOptions, symbols: set[str]) -> list[RawLine]:
    """Adds the names of the model's symbolic sizes to `symbols`."""
    source.limit(MAX_MODEL_BYTES, "for a model without external data")
    sizes = {name: read_field(f"--dim {name}", v, read_integer) for name, v in options.dims.items()}
    for name, size in sizes.items():
        require_within(f"--dim {name}", size, 1, _MAX_SIZE)
    try:
        model = _load(source)
        symbols.update(own_symbols := bind_sizes(model, sizes))
        unbound = [name for name in own_symbols if name not in sizes]
        census = _survey(model, source.name, options, unbound)
    except _BROKEN_MODEL as error:
        raise AutotuneError(f"cannot read {source.name} as an ONNX model: {error}") from None
    lines = census.lines()
    if unbound and not lines:
        strays = [name for name in sizes if name not in own_symbols]
        hint = f" (it has no {strays[0]!r}; {suggest(strays[0], unbound)})" if strays else ""
        raise AutotuneError(f"{source.name} has symbolic sizes: {_binding(unbound)}{hint}")
    census.report(options)
    return lines


def _load(source: Source) -> onnx.ModelProto:
    model = onnx.load_model_from_string(without_weights(source.binary()))
    if not model.graph.node:
        raise ProblemError("it has no nodes")
    return onnx.inliner.inline_local_functions(model) if model.functions else model


def _binding(unbound: list[str]) -> str:
    return "give " + " ".join(f"--dim {name}=N" for name in unbound)


def _survey(
    model: onnx.ModelProto, source: str, options: ReadOptions, unbound: list[str]
) -> Census:
    nodes = [onnx.NodeProto.FromString(node.SerializeToString()) for node in model.graph.node]
    graph = Graph(model)  # Folding rewrites the model's nodes, hence the copies.
    readers = Readers(options)
    while True:
        census, complete = Census(source, "nodes"), True
        for number, node in enumerate(nodes, start=1):
            name = str(node.name or next(iter(node.output), "") or f"node {number}")
            try:
                census.tally(
                    read_node(node, graph, readers, options), name, f"{source}, node {name}"
                ).add()
            except UnknownValueError as reason:
                census.leave_out(node.op_type, _binding(unbound) if unbound else reason)
                complete = False
            except ProblemError as reason:
                census.leave_out(node.op_type, reason)
        if complete or not graph.fold_constants():
            return census
