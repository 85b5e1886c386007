"""The order in which to write a scope's steps. It changes no result.

A processor looks only some dozens of instructions ahead, so a long chain, such as Threefry, leaves it mostly idle
unless other work is mixed in. The steps are therefore put in the order in which an ideal processor would start them.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from jaxbandit.engines.kernel.graph import STATEMENTS, Value

# Looking further ahead than this keeps more values alive than it gains.
_WINDOW, _PER_CYCLE = 150, 3
_CYCLES = {"div": 12, "sqrt": 14, "cast": 5, "fma": 4, "mul": 3, "view": 0, "copy": 0}


def scheduled(steps: Sequence[Value]) -> Iterator[Value]:
    """Nothing moves past a statement."""
    for is_statement, group in groupby(steps, lambda step: step.op in STATEMENTS):
        run = list(group)
        yield from run if is_statement else _by_start(run)


def _by_start(run: list[Value]) -> list[Value]:
    starts: dict[Value, int] = {}
    ends: dict[Value, int] = {}
    started: Counter[int] = Counter()
    earliest = 0
    for place, step in enumerate(run):
        if place >= _WINDOW:
            earliest = max(earliest, starts[run[place - _WINDOW]])
        cycle = max([earliest, *(ends.get(arg, 0) for arg in step.args)])
        while started[cycle] >= _PER_CYCLE:
            cycle += 1
        started[cycle] += 1
        starts[step], ends[step] = cycle, cycle + _CYCLES.get(step.op, 2 if step.is_float else 1)
    return sorted(run, key=starts.__getitem__)
