"""The order in which to write a scope's steps. It changes no result.

Array by array, too many values are alive for the registers. Element by element, each step waits for the one before,
and a processor looks too few instructions ahead to find other work. So the steps are first put in the second order, and
then each is moved up, within a window, to where an ideal processor would start it.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from jaxbandit.engines.kernel.graph import STATEMENTS, Value

_WINDOW, _PER_CYCLE = 500, 4
_CYCLES = {"div": 12, "sqrt": 14, "cast": 5, "fma": 4, "mul": 3, "view": 0, "copy": 0}


def scheduled(steps: Sequence[Value]) -> Iterator[Value]:
    """Nothing moves past a statement."""
    for is_statement, group in groupby(steps, lambda step: step.op in STATEMENTS):
        run = list(group)
        yield from run if is_statement else _by_start(_depth_first(run))


def _depth_first(run: list[Value]) -> list[Value]:
    """Each step right after its operands, of which the one with the longest chain behind it comes first."""
    depths: dict[Value, int] = {}
    for step in run:
        depths[step] = 1 + max((depths.get(arg, 0) for arg in step.args), default=0)
    read = {arg for step in run for arg in step.args}
    ordered: dict[Value, None] = {}
    waiting = [step for step in reversed(run) if step not in read]
    while waiting:
        if missing := [arg for arg in waiting[-1].args if arg in depths and arg not in ordered]:
            waiting.append(max(missing, key=depths.__getitem__))
        else:
            ordered[waiting.pop()] = None
    return list(ordered)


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
