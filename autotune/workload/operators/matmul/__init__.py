"""The Matmul API's ways in."""

from autotune.workload.launch import Launch
from autotune.workload.node import Node
from autotune.workload.products.launches import KINDS, fractal_formats, product
from autotune.workload.products.nodes import NODES
from autotune.workload.ways_in import WayIn
from search_spaces.fields import Record


def _from_launch(launch: Launch) -> Record:
    fields, (*_, bias) = product(launch), launch.operands()
    bias_dtype = bias.dtype if bias and fields["bias"] else None
    return fields | fractal_formats(launch) | {"bias_dtype": bias_dtype}


def _from_quantised_node(node: Node) -> Record:
    """The cube unit can scale and add an integer bias; the rest is for the user's vector code."""
    assert node.quantisation is not None
    fields, bias = NODES[node.kind](node), node.optional_input(2)
    wanted = node.quantisation.out_dtype
    is_scaled_by_cube = wanted in ("int8", "float16") and not node.quantisation.per_token
    return fields | {
        "out_dtype": wanted if is_scaled_by_cube else "int32",
        "bias": fields["bias"] and bias is not None and bias.dtype == "int32",
    }


WAY_IN = WayIn(
    nodes=NODES,
    quantised_nodes=dict.fromkeys(NODES, _from_quantised_node),
    launches={KINDS: _from_launch},
    hand_written=True,
)
