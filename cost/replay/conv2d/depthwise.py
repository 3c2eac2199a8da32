"""The depthwise kernel: group, image, block of pixels, tile, step."""

from cost.replay.conv2d.kernel import GroupKernel
from cost.replay.conv2d.memory import Memory
from cost.replay.conv2d.schedule import Group, Schedule
from cost.replay.coverage import Coverage
from cost.replay.errors import require
from cost.replay.loops import Loop
from cost.replay.run import Run
from search_spaces.arithmetic import CUBE_EDGE, ceil_div, round_up


class DepthwiseSchedule(Schedule):
    def _core_extents(self) -> tuple[int, int, int]:
        """It rounds each core's pixels up to whole cube blocks, which the host does not."""
        pixels = round_up(ceil_div(self.layer.pixels, self.tiling.ho_dim), CUBE_EDGE)
        return self.split_channels, pixels, 1

    def _groups(self, span: range) -> Loop[Group]:
        """A short last group writes one output channel for each input channel."""
        groups = (
            group if group.cin == self.layer.cin else group._replace(cout=group.cin)
            for group in super()._groups(span).items
        )
        return Loop(groups, lambda group: group.cin)

    def check_coverage(self) -> None:
        super().check_coverage()
        layer = self.layer
        channels = Coverage((layer.problem.cout,), "output channel")
        channels.write_grid(
            range(group.number * layer.cout, group.number * layer.cout + group.cout)
            for share in self.groups
            for group in share.items
        )
        channels.check()


class DepthwiseMemory(Memory):
    """The host sizes the input buffer from the record. One flag doubles both operands."""

    def _l0_copies(self) -> tuple[int, int]:
        return 2, 2

    def _reserve_l1(self, run: Run) -> None:
        layer, copies = self.layer, self.tiling.l1b_buffers
        channels = round_up(layer.cout, CUBE_EDGE)
        self.l1a = run.reserve("L1", "input", self._input_bytes(), copies)
        self.l1b = run.reserve("L1", "weights", layer.depth * channels * layer.item_bytes, copies)
        self.tables = []
        if layer.bias_bytes:
            bias = run.reserve("L1", "bias", layer.bias_bytes * channels)
            self.tables = [(bias, layer.bias_bytes, True)]


class DepthwiseKernel(GroupKernel):
    def walk(self) -> None:
        [channels] = self.share.channels.items
        require(
            len(channels.tiles.items) == 1 or not self.layer.bias_bytes,
            "every tile of channels starts from the first one's bias, so the sums are wrong",
        )
        self._load_weights(channels, self.all_depths)
        for images in self._stacks():
            for block in self._input_blocks(images):
                self._load_tables(channels.span, resident=True)
                for rows, columns in self._pixel_tiles(block):
                    for channel_tile in self.run.each(channels.tiles):
                        self._tile(block, channels, rows, columns, channel_tile)
