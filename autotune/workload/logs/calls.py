"""From interleaved records to tiling calls."""

import re
from collections import OrderedDict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from autotune.workload.logs import matmul, matmul_v3
from autotune.workload.logs.messages import DUMP, LOOKUP, OPERATOR_TYPE, SOURCE_FILE
from autotune.workload.logs.records import MAX_MESSAGE_BYTES, LogRecord, Marker

MAX_OPEN_CALLS = 1024
_MORE_WORDS = "more words"
SHARED_MARKERS = (
    Marker(DUMP, r"Start to dump tiling info\. tilingkey:"),
    Marker(_MORE_WORDS, r"(?=\d+,|$)"),
    Marker("custom", "Found in custom repo"),
    Marker("builtin", "Found in built-?in repo"),
    Marker("miss", "Not found in custom or built-?in repo"),
)
_WORDS = re.compile(rb"(?:.*?content:)?(?:\s*\d+,)*", re.DOTALL)
_Key = tuple[str, bytes, bytes, bytes]  # Operator, process, thread and node.


@dataclass(slots=True, eq=False)
class Call:
    op: str
    first: LogRecord
    last: LogRecord
    stage: int = 0
    minor: bool = True
    messages: dict[str, bytes] = field(default_factory=dict)

    @property
    def node(self) -> bytes:
        """Some messages name their node as `type:name`."""
        return min(self.first.node, self.last.node, key=len)

    def accept(self, record: LogRecord) -> bool:
        """False if the record starts the next call."""
        marker, label, messages = record.marker, record.label, self.messages
        if label in messages and not marker.repeats:
            # A terminal may show each line twice.
            same_line = (label, record.time) == (self.last.label, self.last.time)
            return same_line and record.message.split() == self.last.message.split()
        if (stage := marker.stage) is not None:
            if stage < self.stage:
                return False
            self.stage = stage
        self.last, messages[label] = record, record.message
        if not marker.minor:
            self.minor = False
        if record.operator_type:
            messages[OPERATOR_TYPE] = record.operator_type
        return True

    def add_dump(self, record: LogRecord) -> None:
        """A dump after the call's own is another operator's."""
        held = self.messages.get(DUMP)
        if record.label == DUMP:
            self.messages.setdefault(DUMP, record.message)
        elif held and len(held) < MAX_MESSAGE_BYTES and (words := _WORDS.match(held)):
            self.messages[DUMP] = words[0] + record.message


class _Drafts:
    """A built-in matmul has the Matmul API draft a tiling, and then discards it.

    The API's records name no thread or node, so only the process and the order tell whose it is.
    """

    def __init__(self) -> None:
        self._hosts: deque[Call] = deque(maxlen=MAX_OPEN_CALLS)
        self._held: dict[bytes, Call] = {}

    def expect(self, host: Call) -> None:
        self._hosts.append(host)

    def sift(self, block: Call) -> Iterator[Call]:
        """Holds a block back, since a log may start after its host's first record."""
        process = block.first.process
        if host := next((each for each in self._hosts if each.first.process == process), None):
            if block.last.marker.closes:
                self._hosts.remove(host)
            return
        if earlier := self._held.pop(process, None):
            yield earlier
        self._held[process] = block
        if len(self._held) > MAX_OPEN_CALLS:
            yield self._held.pop(next(iter(self._held)))

    def settle(self, host: Call) -> None:
        """The host is past the point where it drafts."""
        if host not in self._hosts:
            return
        self._hosts.remove(host)
        block = self._held.get(host.first.process)
        if block and matmul_v3.is_draft(block.messages, host.messages):
            del self._held[host.first.process]

    def release(self) -> Iterable[Call]:
        return self._held.values()


class _Assembler:
    def __init__(self, dumping_ops: Sequence[str]) -> None:
        self._dumping_ops = dumping_ops
        self._open: OrderedDict[_Key, Call] = OrderedDict()
        self._lookups: OrderedDict[tuple[bytes, bytes], bytes] = OrderedDict()
        self._drafts = _Drafts()
        self.finished: list[Call] = []

    def take(self, record: LogRecord) -> None:
        marker, node = record.marker, record.node
        key = marker.op, record.process, record.thread, node and node.rpartition(b":")[2]
        if not marker.op:
            self._take_shared(record, key[1:])
            return
        if (call := self._open.get(key)) is None or not call.accept(record):
            call = self._start(key, record)
        if self._lookups and call.op != matmul.FORMAT.op:
            self._attach_lookup(call, record)
        if marker.closes:
            self._finish(self._open.pop(key))
        elif record.label == matmul_v3.DECIDED:
            self._drafts.settle(call)

    def close(self) -> None:
        # The API's blocks go first, while their hosts still wait for them.
        for call in sorted(self._open.values(), key=lambda call: call.op != matmul.FORMAT.op):
            self._finish(call)
        self.finished += self._drafts.release()

    def _start(self, key: _Key, record: LogRecord) -> Call:
        if key in self._open:
            self._finish(self._open.pop(key))
        elif len(self._open) >= MAX_OPEN_CALLS:
            self._finish(self._open.popitem(last=False)[1])
        call = self._open[key] = Call(record.marker.op, record, record)
        call.accept(record)
        if call.op == matmul_v3.FORMAT.op:
            call.messages[SOURCE_FILE] = record.source_file
            self._drafts.expect(call)
        return call

    def _take_shared(self, record: LogRecord, place: tuple[bytes, bytes, bytes]) -> None:
        if record.label in (DUMP, _MORE_WORDS):
            calls = [call for op in self._dumping_ops if (call := self._open.get((op, *place)))]
            if calls:
                max(calls, key=lambda call: call.last.offset).add_dump(record)
            return
        self._lookups[record.process, record.thread] = record.label.encode()
        if len(self._lookups) > MAX_OPEN_CALLS:
            self._lookups.popitem(last=False)

    def _attach_lookup(self, call: Call, record: LogRecord) -> None:
        """The bank loader names no node; the thread's next message is from the call that asked."""
        for thread in (record.thread, b""):
            if lookup := self._lookups.pop((record.process, thread), None):
                call.messages[LOOKUP] = lookup

    def _finish(self, call: Call) -> None:
        if call.op == matmul_v3.FORMAT.op:
            self._drafts.settle(call)
        if not call.minor:
            self.finished += self._drafts.sift(call) if call.op == matmul.FORMAT.op else [call]


def assemble(records: Iterable[LogRecord], dumping_ops: Sequence[str]) -> Iterator[Call]:
    """Calls come out as they end, which is not the order in which they began."""
    assembler = _Assembler(dumping_ops)
    for record in records:
        assembler.take(record)
        if assembler.finished:
            yield from assembler.finished
            assembler.finished.clear()
    assembler.close()
    yield from assembler.finished
