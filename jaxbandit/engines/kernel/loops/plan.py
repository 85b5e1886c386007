"""The order of a region's work: sweeps that are ready together become one, and guarded work goes into branches."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from jaxbandit.engines.kernel.graph import Value
from jaxbandit.engines.kernel.loops.expressions import in_order, is_costly, work_of
from jaxbandit.engines.kernel.loops.graph import SWEEPS, LoopGraph
from jaxbandit.engines.kernel.loops.regions import Guard, Guards, Region, Survey, extents, payload

# Less work than this is quicker to do than to jump over.
_SHORTEST_BRANCH, _SHORTEST_IN_SWEEP = 40, 14
# A loop's state is written only when nothing is left to read it.
_LAST = ("overwrite", "poke")


class Branch(NamedTuple):
    guard: Guard
    steps: list["Step"]
    results: list[Value]
    """Those that are read afterwards."""


class Fused(NamedTuple):
    """Sweeps in one loop."""

    sweeps: list[Value]
    steps: list["Step"]
    loaded: dict[Value, Value]
    """Values that an earlier sweep worked out, and their slots."""
    saved: dict[Value, Value]


Step = Value | Branch | Fused


class _Saved(NamedTuple):
    slot: Value
    extent: object
    guards: Guards


def plan(graph: LoopGraph, survey: Survey, region: Region, in_sweep: bool) -> list[Step]:
    planner = _Planner(graph, survey, region, _SHORTEST_IN_SWEEP if in_sweep else _SHORTEST_BRANCH)
    steps = planner.steps(frozenset())
    for op in _LAST:
        steps += planner.last_steps(op)
    return steps


def _kind(sweep: Value) -> tuple[object, ...]:
    """Sweeps of one kind can share a loop."""
    return sweep.data.indices, *extents(sweep), sweep.op == "export"


def _ranges(sweep: Value) -> tuple[object, object]:
    """The elements that a sweep over a vector visits, and all those that it might."""
    [extent, *more] = extents(sweep)
    whole = None if more else extent.like(sweep.data.length)
    return (None if more else extent), whole


class _Planner:
    def __init__(self, graph: LoopGraph, survey: Survey, region: Region, shortest: int) -> None:
        self._graph, self._survey = graph, survey
        self._roots = set(region.roots)
        work: Counter[Guard] = Counter()
        for value, guards in region.members.items():
            for guard in guards:
                work[guard] += work_of(value)
        # Their order is that of the graph, so that the same program always gets the same plan.
        self._rank = {value: rank for rank, value in enumerate([*region.inputs, *region.members])}
        worthwhile = {guard for guard, total in work.items() if total >= shortest}
        self._guards = {value: guards & worthwhile for value, guards in region.members.items()}
        self._readers: dict[Value, list[Value]] = defaultdict(list)
        self._missing: dict[Value, set[Value]] = {}
        """For each value that is still to come, its operands that are too."""
        self._ready: dict[Guards, list[tuple[int, Value]]] = defaultdict(list)
        self._ready_sweeps: dict[Guards, list[Value]] = defaultdict(list)
        self._saved: dict[Value, list[_Saved]] = defaultdict(list)
        self._done: list[Value] = []
        for value, guards in self._guards.items():
            needs = [*(each for each, _ in survey.operands(value)), *(guard.condition for guard in guards)]
            self._missing[value] = {each for each in needs if each in region.members}
            for operand in self._missing[value]:
                self._readers[operand].append(value)
            self._offer(value)

    def steps(self, guards: Guards) -> list[Step]:
        """All that can be done under these guards."""
        steps: list[Step] = []
        while True:
            if self._ready[guards]:
                steps.append(value := heapq.heappop(self._ready[guards])[1])
                self._finish(value)
            elif self._ready_sweeps[guards]:
                steps.append(self._fused(self._ready_sweeps[guards], guards))
            elif further := self._further(guards):
                # A branch that cannot be finished will have to be entered again.
                guard = next((guard for guard in further if self._can_finish(guards | {guard})), further[0])
                steps.append(self._branch(guards, guard))
            else:
                return steps

    def last_steps(self, op: str) -> Iterator[Step]:
        waiting = [value for value in self._missing if value.op == op]
        while waiting and op in SWEEPS:
            yield self._fused(waiting, frozenset())
        yield from waiting

    def _offer(self, value: Value) -> None:
        if self._missing[value] or value.op in _LAST:
            return
        if value.op in SWEEPS:
            self._ready_sweeps[self._guards[value]].append(value)
        else:
            heapq.heappush(self._ready[self._guards[value]], (self._rank[value], value))

    def _finish(self, value: Value) -> None:
        del self._missing[value]
        self._done.append(value)
        for reader in self._readers[value]:
            self._missing[reader].remove(value)
            self._offer(reader)

    def _further(self, guards: Guards) -> list[Guard]:
        """The guards to add, under which something is ready. Those that most of it has come first."""
        waiting = [more for ready in (self._ready, self._ready_sweeps) for more, values in ready.items() if values]
        found = Counter(guard for more in waiting if more > guards for guard in more - guards)
        return sorted(found, key=lambda guard: (-found[guard], self._rank.get(guard.condition, -1), guard.outcome))

    def _can_finish(self, guards: Guards) -> bool:
        inside = {value for value in self._missing if self._guards[value] >= guards}
        return all(self._missing[value] <= inside for value in inside)

    def _branch(self, guards: Guards, guard: Guard) -> Branch:
        first = len(self._done)
        steps = self.steps(guards | {guard})
        inside = self._done[first:]
        read = [each for each in inside if each in self._roots or any(r in self._missing for r in self._readers[each])]
        return Branch(guard, steps, read)

    def _fused(self, ready: list[Value], guards: Guards) -> Fused:
        """The first of the sweeps, with all of its kind. They leave the list."""
        kind = _kind(ready[0])
        sweeps = [sweep for sweep in ready if _kind(sweep) == kind]
        ready[:] = [sweep for sweep in ready if _kind(sweep) != kind]
        roots = [value for sweep in sweeps for value in payload(sweep)]
        whole = self._survey.elements(roots).members
        found = ((value, self._slot_of(value, sweeps[0], needed | guards)) for value, needed in whole.items())
        loaded = {value: slot for value, slot in found if slot is not None}
        region = self._survey.elements(roots, loaded)
        for sweep in sweeps:
            self._finish(sweep)
        saved = self._save(sweeps[0], region, guards)
        steps = plan(self._graph, self._survey, region, in_sweep=True)
        return Fused(sweeps, steps, {value: loaded[value] for value in region.inputs if value in loaded}, saved)

    def _slot_of(self, value: Value, sweep: Value, guards: Guards) -> Value | None:
        """Where an earlier sweep has surely saved it, for a sweep that needs it under these guards."""
        saves = self._saved.get(value, ())
        return next((each.slot for each in saves if each.extent in _ranges(sweep) and each.guards <= guards), None)

    def _save(self, sweep: Value, region: Region, guards: Guards) -> dict[Value, Value]:
        """Slots for the costly values that later sweeps would work out again."""
        visited, slots = _ranges(sweep)[0], {}

        def unsaved_operands(later: Value, value: Value) -> list[Value]:
            needed = self._survey.sweep(later).members.get(value)
            if needed is None or self._slot_of(value, later, needed | self._guards[later]) is not None:
                return []
            if value in region.members and value.op != "loop":
                known = region.members[value] | guards
                if known <= needed | self._guards[later] and is_costly(value):
                    slots[value] = self._graph.slot(sweep.data.length, value.dtype)
                    self._saved[value].append(_Saved(slots[value], visited, known))
                    return []
            return [operand for operand, _ in self._survey.operands(value)]

        for later in self._missing if visited is not None else ():
            if later.op in SWEEPS and visited in _ranges(later):
                in_order(payload(later), partial(unsaved_operands, later))
        return slots
