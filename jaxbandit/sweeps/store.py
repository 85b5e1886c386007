"""Cells and blocks in and out of a store. A block is written once, and nothing is ever deleted."""

import json
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from jaxbandit.core.guarantee import Bound
from jaxbandit.stats.tally import Tally
from jaxbandit.sweeps.database import StoreError, connect, damaged, explained, only_writer
from jaxbandit.sweeps.records import Cell, Goal, Span, StoredBlock
from jaxbandit.values import digest

_COMMIT_SECONDS = 2.0
_CELL_COLUMNS = "id, identity, request, facts, labels, goal, verdict_at, failure"
# The table is made when it is first needed. Versions that do not know it leave it alone.
_TILE_TABLE = """CREATE TABLE IF NOT EXISTS tile_counts (
    batch TEXT NOT NULL, first INTEGER NOT NULL, stop INTEGER NOT NULL, counts BLOB NOT NULL,
    PRIMARY KEY (batch, first, stop)
)"""
# What every version has stored of a cell, and what reports take for granted.
_FACTS = {"result", "vacuous", "means", "weights", "characteristic_time"}
_PREMISES = {"algorithm", "options", "family", "arms", "epsilon", "delta", "seed", "guarantee", "guarantee_reason"}


class Store:
    """Open one with `read_store` or `write_store`. Writes wait in memory until `commit`, and reads don't see them."""

    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        self.path, self._connection = path, connection
        self._waiting: list[tuple[str, tuple[Any, ...]]] = []
        self._committed = time.monotonic()
        self._check_records()

    def cells(self) -> list[Cell]:
        rows = self._query(f"SELECT {_CELL_COLUMNS} FROM cells ORDER BY place")
        load = json.loads
        return [
            Cell(name, load(identity), request, load(facts), load(labels), Goal(**load(goal)), verdict_at, failure)
            for name, identity, request, facts, labels, goal, verdict_at, failure in rows
        ]

    def spans(self) -> dict[str, list[Span]]:
        """By cell, with an empty list for a cell that has no blocks."""
        spans = defaultdict(list)
        for cell, first, stop in self._query("SELECT cell, first, stop FROM blocks"):
            spans[cell].append((first, stop))
        return spans

    def blocks(self, cell: Cell) -> dict[Span, StoredBlock]:
        rows = self._query(
            "SELECT first, stop, tally, seconds, compile_seconds, origins.origin "
            "FROM blocks JOIN origins ON origins.id = blocks.origin WHERE cell = ?",
            cell.id,
        )
        return {
            (first, stop): StoredBlock(
                first, Tally.from_json(json.loads(tally)), seconds, compiling, json.loads(origin)
            )
            for first, stop, tally, seconds, compiling, origin in rows
        }

    def tile_batches(self) -> list[str]:
        return [name for (name,) in self._tile_query("SELECT DISTINCT batch FROM tile_counts")]

    def tile_counts(self, batch: str) -> dict[Span, bytes]:
        """What `certify` and `calibrate` have counted in this batch of tiles, by the trials' numbers."""
        rows = self._tile_query("SELECT first, stop, counts FROM tile_counts WHERE batch = ?", batch)
        return {(first, stop): counts for first, stop, counts in rows}

    def add_tile_counts(self, batch: str, span: Span, counts: bytes) -> None:
        self._waiting.append((_TILE_TABLE, ()))
        self._waiting.append(("INSERT OR IGNORE INTO tile_counts VALUES (?, ?, ?, ?)", (batch, *span, counts)))

    def put_cells(self, cells: Iterable[Cell]) -> None:
        """Adds or updates these cells, and lists them after the others."""
        [(last,)] = self._query("SELECT coalesce(max(place), 0) FROM cells")
        statement = f"INSERT OR REPLACE INTO cells ({_CELL_COLUMNS}, place) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
        for place, cell in enumerate(cells, last + 1):
            about = map(_json, (cell.facts, cell.labels, asdict(cell.goal)))
            row = (cell.id, _json(cell.identity), cell.request, *about, cell.verdict_at, cell.failure, place)
            self._waiting.append((statement, row))
        self.commit()

    def put_ending(self, cell: Cell) -> None:
        """Records the cell's verdict or failure."""
        statement = "UPDATE cells SET verdict_at = ?, failure = ? WHERE id = ?"
        self._waiting.append((statement, (cell.verdict_at, cell.failure, cell.id)))

    def add_block(self, cell: Cell, block: StoredBlock) -> None:
        origin = digest(block.origin)
        row = (cell.id, *block.span, _json(block.tally.to_json()), block.seconds, block.compile_seconds, origin)
        self._waiting.append(("INSERT OR IGNORE INTO origins VALUES (?, ?)", (origin, _json(block.origin))))
        self._waiting.append(("INSERT OR IGNORE INTO blocks VALUES (?, ?, ?, ?, ?, ?, ?)", row))

    def commit_if_due(self) -> None:
        """A commit waits for the disk, so many quick cells share one."""
        if time.monotonic() - self._committed >= _COMMIT_SECONDS:
            self.commit()

    def commit(self) -> None:
        # Each statement may run twice, so an interrupt at any point here is mended by the next commit.
        with explained(self.path), self._connection:
            for statement, row in self._waiting:
                self._connection.execute(statement, row)
        self._waiting, self._committed = [], time.monotonic()

    def _check_records(self) -> None:
        """SQLite checks its pages, and not the text in them."""
        try:
            sound = all(_is_sound(cell, self.blocks(cell)) for cell in self.cells())
        except StoreError:
            raise
        except (ValueError, TypeError, LookupError, AttributeError, ZeroDivisionError) as error:
            raise damaged(self.path, "a record cannot be read") from error
        if not sound:
            raise damaged(self.path, "a record does not add up")

    def _tile_query(self, statement: str, *parameters: Any) -> list[Any]:
        has_table = self._query("SELECT name FROM sqlite_master WHERE name = 'tile_counts'")
        return self._query(statement, *parameters) if has_table else []

    def _query(self, statement: str, *parameters: Any) -> list[Any]:
        with explained(self.path):
            return self._connection.execute(statement, parameters).fetchall()


@contextmanager
def read_store(path: Path) -> Iterator[Store]:
    with connect(path, create=False) as connection:
        yield Store(path, connection)


@contextmanager
def write_store(path: Path) -> Iterator[Store]:
    """Makes the store if there is none, and commits on the way out, whatever the reason for leaving."""
    with only_writer(path), connect(path, create=True) as connection:
        store = Store(path, connection)
        try:
            yield store
        finally:
            store.commit()


def _is_sound(cell: Cell, blocks: dict[Span, StoredBlock]) -> bool:
    premises = cell.facts["result"]
    return (
        cell.id == digest(cell.identity)
        and cell.facts.keys() >= _FACTS
        and premises.keys() >= _PREMISES
        and all(Bound(**bound).name for bound in premises["bounds"])
        and cell.labels.keys() >= {"algorithm", "instance"}
        and all(span == each.span and each.origin["device"] and _adds_up(each.tally) for span, each in blocks.items())
    )


def _adds_up(tally: Tally) -> bool:
    if tally.weighted:
        return max(tally.costed_trials, tally.errors + tally.censored) <= tally.trials
    return tally.errors + tally.censored <= tally.costed_trials == tally.trials


def _json(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))
