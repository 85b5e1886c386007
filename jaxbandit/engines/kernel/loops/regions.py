"""Which values a piece of a graph needs, and under which conditions.

A value that is read only through one side of a choice is needed only if that side is chosen. That is its guard.
"""

from collections import defaultdict
from collections.abc import Callable, Container, Sequence
from typing import NamedTuple

from jaxbandit.engines.kernel.graph import FIXED, Graph, Scope, Value
from jaxbandit.engines.kernel.liveness import Liveness
from jaxbandit.engines.kernel.loops.expressions import in_order
from jaxbandit.engines.kernel.loops.graph import SWEEPS

GIVEN = ("constant", "slot", "index", "state")
"""What no step has to work out."""


class Guard(NamedTuple):
    condition: Value
    outcome: bool


Guards = frozenset[Guard]
_ALWAYS: Guards = frozenset()


class Region(NamedTuple):
    roots: Sequence[Value]
    members: dict[Value, Guards]
    """Each after its operands."""
    inputs: dict[Value, Guards]


class Survey:
    """The regions of one graph."""

    def __init__(self, graph: Graph, facts: Liveness) -> None:
        self._live = facts.live
        self._operands: dict[Value, list[tuple[Value, Guards]]] = {}
        self._bodies: dict[Scope, Region] = {}
        self._sweeps: dict[Value, Region] = {}
        self._effects: dict[Scope, dict[Value, None]] = defaultdict(dict)
        self._owners = facts.owners
        for effect in graph.effects:
            self._effects[effect.scope][effect] = None
            while effect.scope in self._owners:
                effect = self._owners[effect.scope]
                self._effects[effect.scope][effect] = None

    def body(self, scope: Scope) -> Region:
        """Of the kernel, or of a loop."""
        if scope not in self._bodies:
            roots = list(self._effects[scope])
            if (loop := self._owners.get(scope)) is not None:
                roots = [*(loop.data.updates[place] for place in self.places(loop)), *roots]
            self._bodies[scope] = self._region(roots, lambda value: value.scope is scope)
        return self._bodies[scope]

    def places(self, loop: Value) -> list[int]:
        """Of the state that matters."""
        return [place for place, state in enumerate(loop.data.state) if state in self._live]

    def sweep(self, sweep: Value) -> Region:
        if sweep not in self._sweeps:
            self._sweeps[sweep] = self.elements(payload(sweep))
        return self._sweeps[sweep]

    def elements(self, roots: Sequence[Value], known: Container[Value] = ()) -> Region:
        """What must be worked out for each element, beside those that are `known`."""
        return self._region(roots, lambda value: value.varies != FIXED and value not in known)

    def operands(self, value: Value) -> list[tuple[Value, Guards]]:
        """Each with the guards under which `value` reads it."""
        if value not in self._operands:
            self._operands[value] = [pair for pair in self._find_operands(value) if pair[0].op not in GIVEN]
        return self._operands[value]

    def _find_operands(self, value: Value) -> list[tuple[Value, Guards]]:
        if value.op == "select":
            condition, yes, no = value.args
            return [(condition, _ALWAYS), (yes, _guards(condition, True)), (no, _guards(condition, False))]
        if value.op == "loop":
            starts = [value.args[place] for place in self.places(value)]
            return [(each, _ALWAYS) for each in (*starts, *self.body(value.data.body).inputs)]
        if value.op in SWEEPS:
            inputs = self.sweep(value).inputs.items()
            fixed = [(each, frozenset(g for g in guards if g.condition.varies == FIXED)) for each, guards in inputs]
            return [*((extent, _ALWAYS) for extent in extents(value)), *fixed]
        return [(arg, _ALWAYS) for arg in value.args]

    def _region(self, roots: Sequence[Value], is_member: Callable[[Value], bool]) -> Region:
        def operands(value: Value) -> list[Value]:
            return [each for each, _ in self.operands(value)] if is_member(value) else []

        ordered = in_order([root for root in roots if root.op not in GIVEN], operands)
        guards = dict.fromkeys(roots, _ALWAYS)
        members = [*filter(is_member, ordered)]
        for value in reversed(members):
            own = guards[value]
            for operand, more in self.operands(value):
                needed = own | more if more else own
                guards[operand] = guards[operand] & needed if operand in guards else needed
        for value in members:
            if value.op in ("result", "total"):
                guards[value] = guards[value.args[0]]
        inputs = {value: guards[value] for value in ordered if not is_member(value)}
        return Region(roots, {value: guards[value] for value in members}, inputs)


def extents(sweep: Value) -> Sequence[Value]:
    return sweep.args[: len(sweep.data.indices)]


def payload(sweep: Value) -> Sequence[Value]:
    """A reduction's elements, or the place, the position and the element of a write."""
    return sweep.args[len(sweep.data.indices) :]


def _guards(condition: Value, outcome: bool) -> Guards:
    is_useful = condition.varies == FIXED or _is_rare(condition, outcome)
    return frozenset([Guard(condition, outcome)]) if is_useful else _ALWAYS


def _is_rare(condition: Value, outcome: bool) -> bool:
    """Whether a whole vector is likely to have no such element: so it is of ties and masks, and not of ranges."""
    if condition.op == "xor" and condition.args[1].op == "constant":
        return _is_rare(condition.args[0], not outcome)
    if condition.op == ("and" if outcome else "or"):
        return any(_is_rare(arg, outcome) for arg in condition.args)
    return outcome and (condition.op in ("read", "read_run") or (condition.op == "eq" and condition.args[0].is_float))
