"""What the emitter needs to know of a whole graph: which values matter, and which differ between lanes."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator

from jaxbandit.engines.kernel.graph import Graph, Scope, Value


class Liveness:
    def __init__(self, graph: Graph) -> None:
        self.owners: dict[Scope, Value] = {}
        """The loop or the branch of each body."""
        self._states: dict[Value, tuple[Value, int]] = {}
        self._survey(graph.root)
        readers: dict[Value, list[Value]] = defaultdict(list)

        def needs(value: Value) -> Iterator[Value]:
            for source in self._sources(value):
                readers[source].append(value)
                yield source
            if value.scope in self.owners:
                yield self.owners[value.scope]

        self.live = _reached(graph.effects, needs)
        self.varying = _reached([each for each in self.live if each.op in ("load_own", "ticket")], readers.__getitem__)
        self.results_read: dict[Value, list[int]] = defaultdict(list)
        """For each loop and branch, the places of its live results."""
        for result in sorted((each for each in self.live if each.op == "result"), key=lambda each: each.data):
            self.results_read[result.args[0]].append(result.data)

    @property
    def sizes(self) -> Counter[Scope]:
        """About the number of instructions in each scope."""
        free = "constant", "copy", "state", "result", "view"
        return Counter(each.scope for each in self.live if each.op not in free)

    def _survey(self, scope: Scope) -> None:
        for statement in scope.steps:
            if statement.op in ("loop", "branch"):
                self.owners[statement.data.body] = statement
                self._survey(statement.data.body)
            if statement.op == "loop":
                self._states.update({state: (statement, place) for place, state in enumerate(statement.data.state)})

    def _sources(self, value: Value) -> Iterable[Value]:
        if value.op == "loop":
            return value.data.state[:1]
        if value.op == "state":
            loop, place = self._states[value]
            return loop.args[place], loop.data.updates[place], loop.data.state[0]
        if value.op == "result":
            [statement] = value.args
            return statement, (statement.data.state if statement.op == "loop" else statement.data.results)[value.data]
        return value.args


def _reached(starts: Iterable[Value], neighbours: Callable[[Value], Iterable[Value]]) -> set[Value]:
    waiting = list(starts)
    found = set(waiting)
    while waiting:
        for value in neighbours(waiting.pop()):
            if value not in found:
                found.add(value)
                waiting.append(value)
    return found
