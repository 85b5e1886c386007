"""Questions about the expression for one element of a long array."""

from collections.abc import Callable, Iterable, Mapping

from jaxbandit.engines.kernel.graph import FIXED, Value
from jaxbandit.engines.kernel.loops.graph import SWEEPS

WORTH_KEEPING = 12
"""The work for one element that costs about as much as storing it and reading it again."""
_HEAVY = 1000
_WORK = {"div": 8, "sqrt": 8, "read": 4, "view": 0, "index": 0, **dict.fromkeys(("loop", "result", *SWEEPS), _HEAVY)}


def work_of(value: Value) -> int:
    """About its number of instructions. Integer division counts as heavy, which also keeps it from unused operands."""
    return _HEAVY if value.op in ("div", "rem") and not value.is_float else _WORK.get(value.op, 1)


def in_order(roots: Iterable[Value], operands: Callable[[Value], Iterable[Value]]) -> list[Value]:
    """All that the roots lead to, each after its operands."""
    ordered, seen = [], set()
    waiting = [(root, False) for root in reversed(list(roots))]
    while waiting:
        value, is_ready = waiting.pop()
        if is_ready:
            ordered.append(value)
        elif value not in seen:
            seen.add(value)
            waiting.append((value, True))
            waiting.extend((each, False) for each in reversed(list(operands(value))) if each not in seen)
    return ordered


def terms(element: Value) -> list[Value]:
    """The values that are worked out for each element, with nothing from inside a loop."""

    def varying(value: Value) -> list[Value]:
        return [] if value.op == "result" else [arg for arg in value.args if arg.varies != FIXED]

    return in_order([element], varying) if element.varies != FIXED else []


def is_costly(element: Value) -> bool:
    return sum(map(work_of, terms(element))) >= WORTH_KEEPING


def assuming(element: Value, facts: Mapping[Value, bool]) -> Value:
    """The expression, simplified for the elements at which some booleans have these values."""
    known = {test: test.like(outcome) for test, outcome in facts.items()}
    changed = dict(known)
    for term in terms(element):
        new = term
        if term not in known and any(arg in changed for arg in term.args):
            new = term.graph.apply(term.op, term.dtype, *(changed.get(arg, arg) for arg in term.args), data=term.data)
        if (new := known.get(new, new)) is not term:
            changed[term] = new
    return changed.get(element, element)
