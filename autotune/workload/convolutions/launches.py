"""Convolutions and their input gradients, in plain and in device layouts."""

from collections.abc import Mapping
from math import isqrt, prod
from typing import Any, NamedTuple

from autotune.workload.convolutions.windows import Window, guess_window, names_of, window_fields
from autotune.workload.launch import Launch, Tensor
from autotune.workload.ways_in import UntunableError
from search_spaces.errors import ProblemError
from search_spaces.fields import Record, read_field, read_integer, read_integers

# One letter an axis. A device layout splits the channels into blocks (C) of a fixed length (c).
_AXES = {name: name for name in ("NCHW", "NHWC", "HWCN", "NCDHW", "NDHWC", "DHWCN")}
_AXES |= {"NC1HWC0": "NCHWc", "NDC1HWC0": "NDCHWc"}
FRACTAL_FILTERS = ("FRACTAL_Z", "FRACTAL_Z_3D")
_ATTRIBUTE_PARTS = ("stride", "dilation", "pad_before", "pad_after")


class Volume(NamedTuple):
    """A feature map, or a filter, whose `batch` is its output channels."""

    batch: int
    channels: int
    sizes: list[int]
    layout: str  # For a device layout, the plain one that it stands for.
    is_padded: bool


def volume(tensor: Tensor) -> Volume:
    plain = "NCDHW" if len(tensor.shape) == 5 else "NCHW"
    axes = plain if tensor.format == "ND" else _AXES.get(tensor.format)
    if axes is None:
        raise UntunableError(f"the format {tensor.format} is not read")
    if len(axes) != len(tensor.shape):
        raise ProblemError(f"a tensor in {tensor.format} has {len(tensor.shape)} axes")
    length = dict(zip(axes, tensor.shape, strict=True))
    sizes = [length[axis] for axis in "DHW" if axis in length]
    layout = axes if "c" not in axes else "NCDHW" if "D" in axes else "NCHW"
    return Volume(length["N"], length["C"] * length.get("c", 1), sizes, layout, "c" in axes)


def with_bias(fields: Record, bias: Tensor | None, channels: str) -> Record:
    """A bias has one value a channel, so it tells what a device layout has padded."""
    if bias and channels in fields["guessed"] and prod(bias.shape) <= fields[channels]:
        fields["guessed"].remove(channels)
        fields[channels] = prod(bias.shape)
    return fields | {"bias": bias is not None}


def convolution(
    launch: Launch, image: Tensor, weights: Tensor, result: Tensor, axes: int
) -> Record:
    """`image` and `result` are the input and the output of the forward convolution."""
    before, after, attributes = volume(image), volume(result), launch.attributes or {}
    rank = len(before.sizes)
    guessed = [name for name, each in (("cin", before), ("cout", after)) if each.is_padded]
    if weights.format in FRACTAL_FILTERS:
        kernel, groups = _guess_filter(weights, before, after)
        guessed += names_of(["kernel"], rank) + ([] if "groups" in attributes else ["groups"])
        groups = read_field("groups", attributes.get("groups", groups), read_integer)
    else:
        filters = volume(weights)
        kernel, (groups, spare) = filters.sizes, divmod(before.channels, filters.channels)
        if spare or filters.batch != after.channels:
            raise ProblemError("the filter's channels contradict the tensors'")
    if before.batch != after.batch or not rank == len(after.sizes) == len(kernel):
        raise ProblemError("the shapes contradict each other")
    notes = []
    if "strides" not in attributes:
        windows = list(map(guess_window, before.sizes, kernel, after.sizes))
        guessed += names_of(_ATTRIBUTE_PARTS, rank)
    else:
        windows = _stated_windows(attributes, before, kernel, after.sizes)
        if (outputs := [window.outputs for window in windows]) != after.sizes:
            notes.append(
                f"the attributes give an output of {outputs}, not the file's {after.sizes}"
            )
    fields = {"batch": before.batch, "cin": before.channels, "cout": after.channels}
    described = {"groups": groups, "layout": before.layout, "guessed": guessed, "notes": notes}
    return window_fields(windows, axes) | fields | described


def _guess_filter(weights: Tensor, before: Volume, after: Volume) -> tuple[list[int], int]:
    """FRACTAL_Z keeps only the kernel's area, and the output channels of one padded group."""
    if len(weights.shape) != 4:
        raise ProblemError(f"a filter in {weights.format} has {len(weights.shape)} axes")
    taps, filter_blocks, filters_a_block, channels_a_block = weights.shape
    area, spare = divmod(taps, -(-before.channels // channels_a_block))
    if spare:
        raise UntunableError(f"{weights.format} hides the kernel's size")
    groups = -(-after.channels // (filter_blocks * filters_a_block))
    edge = round(area ** (1 / 3))
    if len(before.sizes) == 3 and before.sizes[0] > 1 and edge**3 == area:
        return [edge] * 3, groups
    height = isqrt(area) if isqrt(area) ** 2 == area and before.sizes[-2] > 1 else 1
    return [1, height, area // height][-len(before.sizes) :], groups


def _stated_windows(
    attributes: Mapping[str, Any], image: Volume, kernel: list[int], outputs: list[int]
) -> list[Window]:
    rank = len(image.sizes)

    def listed(name: str, default: int, length: int) -> tuple[int, ...]:
        values = read_field(name, attributes.get(name, [default] * length), read_integers)
        if len(values) != length:
            raise ProblemError(f"{name}: expected {length} values, got {list(values)}")
        return values

    def spatial(name: str) -> list[int]:
        """These follow the tensor's own order of axes."""
        values = listed(name, 1, rank + 2)
        return [values[image.layout.index(axis)] for axis in "DHW"[-rank:]]

    pads = listed("pads", 0, 2 * rank)
    steps = spatial("strides"), spatial("dilations")
    windows = list(map(Window, image.sizes, kernel, *steps, pads[::2], pads[1::2]))
    mode = str(attributes.get("padding", attributes.get("pad_mode", ""))).upper()
    if mode.startswith("SAME") or min(pads) < 0:
        return [
            window.padded_by(window.padding_for(size), extra_after=mode != "SAME_LOWER")
            for window, size in zip(windows, outputs, strict=True)
        ]
    return windows
