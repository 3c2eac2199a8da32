"""One tiling call: the messages that a tiler printed for one problem."""

import re
from dataclasses import dataclass, field

from autotune.workload.logs.messages import DUMP, OPERATOR_TYPE
from autotune.workload.logs.records import MAX_MESSAGE_BYTES, LogRecord

_DUMP_SO_FAR = re.compile(rb"(?:.*?content:)?(?:\s*\d+,)*", re.DOTALL)


@dataclass(slots=True, eq=False)
class Call:
    op: str
    first: LogRecord
    last: LogRecord
    stage: int = 0
    worth_reporting: bool = False
    messages: dict[str, bytes] = field(default_factory=dict)  # By their marker's label.

    @property
    def node(self) -> bytes:
        """Some messages name their node as `type:name`."""
        return min(self.first.node, self.last.node, key=len)

    def accept(self, record: LogRecord) -> bool:
        """False if the record starts the next call."""
        marker = record.marker
        if record.label in self.messages and not marker.repeats:
            return self._echoes_last(record)
        if marker.stage is not None:
            if marker.stage < self.stage:
                return False
            self.stage = marker.stage
        self.last = record
        self.messages[record.label] = record.message
        self.worth_reporting |= not marker.minor
        if record.operator_type:
            self.messages[OPERATOR_TYPE] = record.operator_type
        return True

    def _echoes_last(self, record: LogRecord) -> bool:
        """A terminal may show each line twice."""
        same_line = (record.label, record.time) == (self.last.label, self.last.time)
        return same_line and record.message.split() == self.last.message.split()

    def start_dump(self, record: LogRecord) -> None:
        """Keeps the first: a dump after the call's own is another operator's."""
        self.messages.setdefault(DUMP, record.message)

    def continue_dump(self, record: LogRecord) -> None:
        """CANN spreads a long dump over several records."""
        dump = self.messages.get(DUMP)
        if dump and len(dump) < MAX_MESSAGE_BYTES and (so_far := _DUMP_SO_FAR.match(dump)):
            self.messages[DUMP] = so_far[0] + record.message
