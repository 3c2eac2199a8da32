"""One line of a bank."""

import json
import struct
from collections.abc import Iterable, Mapping
from typing import Any

from results_db.banks import BankFormat
from results_db.facts import digest
from search_spaces.fields import Record
from search_spaces.platforms import Platform

_WORD = 0xFFFFFFFF
_HASH_SEED = 271_828
_GOLDEN_RATIO = 0x9E3779B9


def entry_id(layout: Mapping[str, str], key: Record) -> int:
    """The hash under which CANN's loader files a key, and which its log prints as `K:`."""
    packed = struct.pack("<" + "".join(layout.values()), *(key[name] for name in layout))
    words = struct.unpack_from(f"<{len(packed) // 4}I", packed)
    # CANN pads the last word from the start of the key, not from its leftover bytes.
    tail = words[-1]
    for byte in reversed(packed[: len(packed) % 4]):
        tail = (tail << 8 | byte) & _WORD
    mixed = _HASH_SEED
    for word in (*words, tail):
        mixed ^= (word + _GOLDEN_RATIO + (mixed << 6) + (mixed >> 2)) & _WORD
    mixed ^= len(packed)
    return mixed ^ mixed >> 16


def key_digest(layout: Mapping[str, str], key: Record) -> str:
    """Equal for keys that CANN packs alike, whatever their order and however 1 is written."""
    values: Iterable[Any] = map(key.get, layout)
    return digest([int(v) if type(v) in (bool, float) and v % 1 == 0 else v for v in values])


def entry_line(format_: BankFormat[Any, Any], problem: Any, platform: Platform, tiling: Any) -> str:
    key = format_.key(problem, platform)
    entry = {
        "id": entry_id(format_.key_layout, key),
        "info_dict": key,
        "knowledge": format_.knowledge(problem, platform, tiling),
        "op": format_.bank_of(platform).op,
        "version": 0,
    }
    return json.dumps(entry)


def parse_entry(line: str) -> Record:
    """Raises ValueError unless the line has the members that CANN's loader needs."""
    try:
        entry = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"not valid JSON: {getattr(error, 'msg', error)}") from None
    members = {"id": int, "info_dict": dict, "knowledge": dict, "op": str, "version": int}
    present = entry if isinstance(entry, dict) else {}
    if lacking := [
        name for name, kind in members.items() if not isinstance(present.get(name), kind)
    ]:
        raise ValueError(f"the entry lacks {', '.join(lacking)}")
    return present
