"""The int8 matmul's ways in: a model's quantised products, and launches of QuantBatchMatmulV3."""

from collections.abc import Iterator
from typing import Any

from autotune.workload.node import Node
from autotune.workload.operators.quant_matmul.launches import from_launch
from autotune.workload.products.nodes import NODES
from autotune.workload.ways_in import WayIn
from search_spaces.fields import Record
from search_spaces.quant_matmul.problem import bias_types


def _from_quantised_node(node: Node) -> Record:
    """What the operator has no kernel for is left to the kernels that follow it."""
    assert node.quantisation is not None
    fields, bias = NODES[node.kind](node), node.optional_input(2)
    del fields["dtype"]
    out_dtype, per_channel, per_token = node.quantisation
    notes = list(fields.get("notes", ()))
    if not bias_types(out_dtype, per_token=per_token):
        scales = "per-token scales" if per_token else "scales"
        notes.append(
            f"CANN's int8 matmul cannot apply {scales} for an output of {out_dtype}, "
            "so it is tuned as far as its int32 sums"
        )
        out_dtype, per_token = "int32", False
    if bias and fields["bias"]:
        if bias.dtype in bias_types(out_dtype, per_token=per_token):
            fields["bias_dtype"] = bias.dtype
        else:
            fields["bias"] = False
            notes.append(f"the bias of {bias.dtype} is added by a kernel of its own")
    scaling = {"out_dtype": out_dtype, "per_channel": per_channel, "per_token": per_token}
    return fields | scaling | {"notes": notes}


def _remarks(problem: Any) -> Iterator[str]:
    if problem.b_format == "NZ" and 1 in (problem.n, problem.k):
        yield "CANN's call for an NZ weight refuses n = 1 and k = 1; it would run with b_format ND"


WAY_IN = WayIn(
    aliases=("QuantBatchMatmulV3",),
    quantised_nodes=dict.fromkeys(NODES, _from_quantised_node),
    launches={"quantbatchmatmulv3": from_launch},
    remarks=_remarks,
)
