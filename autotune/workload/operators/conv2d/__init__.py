"""Conv2D's ways in."""

from autotune.workload.convolutions import launches
from autotune.workload.convolutions.nodes import forward_windows
from autotune.workload.convolutions.timing import framework_fields
from autotune.workload.convolutions.windows import window_fields
from autotune.workload.launch import Launch
from autotune.workload.node import Node
from autotune.workload.ways_in import UntunableError, WayIn
from search_spaces.fields import Record
from search_spaces.platforms import ARCH_910B, Platform

_AXES = 2


def _from_node(node: Node) -> Record:
    image = node.input(0)
    batch, channels, *sizes = image.shape
    filters, group_channels, *kernel = node.input(1).shape
    groups = int(node.attributes.get("group", 1))
    if channels != groups * group_channels:
        raise UntunableError("the filter's channels contradict the input's")
    fields = window_fields(forward_windows(node.attributes, sizes, kernel), _AXES)
    fields |= {"batch": batch, "cin": channels, "cout": filters, "groups": groups}
    return fields | {"bias": node.optional_input(2) is not None, "dtype": image.dtype}


def _from_launch(launch: Launch) -> Record:
    image, weights, bias = launch.operands()
    result = launch.output
    fields = launches.convolution(launch, image, weights, result, _AXES)
    fields |= {"dtype": image.dtype, "out_dtype": result.dtype}
    if weights.format in launches.FRACTAL_FILTERS and not launches.volume(image).is_padded:
        fields["weight_format"] = "FRACTAL_Z"
    return launches.with_bias(fields, bias, "cout")


def _timing_fields(row: Record, platform: Platform) -> Record:
    reads_only_packed_weights = platform.arch == ARCH_910B
    packed = {"weight_format": "FRACTAL_Z"} if reads_only_packed_weights else {}
    return framework_fields(row) | packed


WAY_IN = WayIn(
    aliases=("Conv", "Conv2DV2", "ExtendConv2D"),
    nodes={"Conv": _from_node},
    launches={r"conv2d(v2)?|extendconv2d": _from_launch},
    timing_fields=_timing_fields,
)
