"""The one table that the checks and the benchmark print."""

import sys
from collections.abc import Iterable
from typing import NamedTuple


class Row(NamedTuple):
    work: str
    measured: str
    against: str
    outcome: str
    passed: bool | None
    """None where there is no target, or the work was skipped."""


def print_table(title: str, rows: Iterable[Row]) -> bool:
    """Collect the rows, showing each on standard error as it comes. True if none missed."""
    lines = [("Work", "jaxbandit", "Against", "Outcome", "")]
    for row in rows:
        print("done:", *filter(None, row[:4]), sep="  ", file=sys.stderr, flush=True)
        lines.append((*row[:4], {True: "ok", False: "MISSED", None: ""}[row.passed]))
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    print(title)
    for line in lines:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())
    return all(line[-1] != "MISSED" for line in lines)
