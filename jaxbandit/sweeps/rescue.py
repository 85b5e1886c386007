"""The intact records of a damaged store."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from jaxbandit.sweeps import checksums
from jaxbandit.sweeps.checksums import TABLES, Row, Table
from jaxbandit.sweeps.database import StoreError, connect_unchecked, explained, scratch_store
from jaxbandit.sweeps.soundness import is_sound
from jaxbandit.sweeps.store import Store

_UNREADABLE = (sqlite3.Error, UnicodeDecodeError, MemoryError)


@contextmanager
def rescued_store(path: Path, on_note: Callable[[str], None] = lambda note: None) -> Iterator[Store]:
    """A sound store of them, which lasts while it is open. The file is left as it is."""
    with connect_unchecked(path) as damaged, closing(scratch_store()) as scratch:
        # SQLite then puts up with a file that ends early, and with a table whose definition is broken.
        with explained(path):
            damaged.executescript("PRAGMA writable_schema = ON; PRAGMA query_only = ON")
        damaged.text_factory = lambda text: text.decode(errors="replace")
        kept = []
        with explained(path), scratch:
            for table in TABLES:
                for row in _intact_rows(damaged, table):
                    checksums.write(scratch, table, row)
                [(count,)] = scratch.execute(f"SELECT count(*) FROM {table.name}")
                kept.append(count)
        if not any(kept):
            raise StoreError(
                f"no intact record can be read from {path}: use a copy, or the .recover command of sqlite3"
            )
        listed = ", ".join(f"{count:,} in {table.name}" for table, count in zip(TABLES, kept, strict=True))
        on_note(f"the intact records of {path} are {listed}")
        yield Store(path, scratch)


def _intact_rows(damaged: sqlite3.Connection, table: Table) -> Iterator[Row]:
    width = len(table.columns.split(","))
    for found in _readable_rows(damaged, table):
        row, stated = found[:width], found[width:]
        is_intact = stated == (checksums.checksum(row),) if stated else None not in row[:2] and is_sound(table, row)
        if is_intact:
            yield row


def _readable_rows(damaged: sqlite3.Connection, table: Table) -> Iterator[Row]:
    """Some come twice. A scan ends at the first damage, so the rest are asked for one by one."""
    numbers: set[Any] = set()
    for way in ("NOT INDEXED", "NOT INDEXED ORDER BY rowid DESC", f"ORDER BY {', '.join(table.key)}"):
        numbers.update(number for (number,) in _until_damage(damaged, f"SELECT rowid FROM {table.name} {way}"))
    for number, *row in _until_damage(damaged, f"SELECT rowid, * FROM {table.name} NOT INDEXED"):
        numbers.discard(number)
        yield tuple(row)
    for number in numbers:
        yield from _until_damage(damaged, f"SELECT * FROM {table.name} WHERE rowid = ?", number)


def _until_damage(damaged: sqlite3.Connection, statement: str, *parameters: Any) -> Iterator[Row]:
    with suppress(*_UNREADABLE):
        yield from damaged.execute(statement, parameters)
