"""Copies the cells, blocks and tiles' counts of other stores into one."""

from collections.abc import Sequence
from pathlib import Path

from jaxbandit.sweeps.records import Cell
from jaxbandit.sweeps.store import read_store, write_store


def merge_stores(sources: Sequence[Path], target: Path) -> int:
    """Returns the number of cells that `target` then holds. Merging again changes nothing."""
    offered = {}
    for path in sources:
        with read_store(path) as source:
            offered[path] = source.cells()
    with write_store(target) as store:
        cells = {cell.id: cell for cell in store.cells()}
        for path, theirs in offered.items():
            store.put_cells([cell for cell in theirs if cell.id not in cells])
            with read_store(path) as source:
                for cell in theirs:
                    for block in source.blocks(cell).values():
                        store.add_block(cell, block)
                    store.commit_if_due()
                for batch in source.tile_batches():
                    for span, counts in source.tile_counts(batch).items():
                        store.add_tile_counts(batch, span, counts)
                    store.commit_if_due()
            # After the blocks, so that a merge cut short leaves each finished cell finished.
            winners = [cell for cell in theirs if cell.id not in cells or _ambition(cell) > _ambition(cells[cell.id])]
            store.put_cells(winners)
            cells |= {cell.id: cell for cell in winners}
    return len(cells)


def _ambition(cell: Cell) -> tuple[int, bool, float, bool, bool]:
    """Which of two stores' goals for a cell is kept: the one with more trials, and then the stricter."""
    goal = cell.goal
    return goal.trials, not goal.until_verdict, -goal.risk, cell.verdict_at is not None, cell.failure is None
