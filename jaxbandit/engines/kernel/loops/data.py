"""All that depends on the arrays' lengths, which the code reads as it runs: constants, tables and places in scratch."""

from typing import Any

import numpy as np

from jaxbandit.engines.kernel.graph import Value
from jaxbandit.engines.kernel.loops.graph import PADDING

CACHE_LINE = 64
_ENTRY = 8


class Data:
    """The buffer of numbers has an entry for each of them, and then the tables. Its first entry is `scratch`."""

    def __init__(self) -> None:
        self.scratch = 0
        self._entries: dict[object, Any] = {"scratch": None}
        self._places: dict[object, int] = {"scratch": 0}
        self._tables: list[bytes] = []
        self._slots: dict[Value, int] = {}

    def number(self, name: object, number: Any) -> int:
        """The place of its entry."""
        self._entries.setdefault(name, number)
        return self._places.setdefault(name, _ENTRY * len(self._places))

    def table(self, content: bytes) -> int:
        """The place of an entry that holds the table's own place."""
        if content not in self._entries:
            self._tables.append(content)
        return self.number(content, None)

    def slot(self, slot: Value) -> int:
        """Its place in scratch memory."""
        if slot not in self._slots:
            self._slots[slot] = self.scratch
            # An odd number of lines keeps arrays from competing for the same places in the cache.
            self.scratch += (-(-slot.data // CACHE_LINE) | 1) * CACHE_LINE
        return self._slots[slot]

    def numbers(self) -> bytes:
        entries, tables = {**self._entries, "scratch": np.int64(self.scratch)}, bytearray()
        for content in self._tables:
            entries[content] = np.int64(_ENTRY * len(entries) + len(tables))
            tables += content + bytes(-len(content) % _ENTRY)
        head = b"".join(number.tobytes().ljust(_ENTRY, b"\0") for number in entries.values())
        return head + tables + bytes(_ENTRY * PADDING)
