"""A loop over whole arrays, as a loop of its own for each element. It then stays in registers, and each vector ends
as soon as its own elements have.

That is right for a loop under `vmap`. It is also right for one that goes on while any element is unfinished, if its
body is seen to leave the finished ones as they are.
"""

import functools
from typing import Any

import numpy as np

from jaxbandit.engines.kernel import control, primitives
from jaxbandit.engines.kernel.arrays import Arrays, Values, array_of, flatten
from jaxbandit.engines.kernel.graph import Graph, Unsupported, Value
from jaxbandit.engines.kernel.loops.expressions import assuming
from jaxbandit.engines.kernel.loops.graph import Index, LoopGraph, is_long
from jaxbandit.engines.kernel.loops.lazy import Lazy
from jaxbandit.engines.kernel.primitives import Rule, Site
from jaxbandit.engines.kernel.walker import Walker

_NOT_ELEMENTWISE = "the loop mixes the elements of its arrays"


class _ElementWalker(Walker):
    """Takes each array for its element at one index."""

    def __init__(self, graph: Graph, shape: tuple[int, ...], in_test: bool) -> None:
        super().__init__(graph)
        self._shape = shape
        self._in_test = in_test
        self.finished: list[tuple[Value, bool]] = []
        """For each `any` or `all` in a test: its element, and the value that leaves the outcome to the others."""

    def constants(self, numbers: Any, dtype: np.dtype) -> Values:
        if np.ndim(numbers):
            raise Unsupported(_NOT_ELEMENTWISE)
        return super().constants(numbers, dtype)

    def _rule(self, name: str, site: Site, operands: Arrays) -> Rule | None:
        if name in ("reduce_and", "reduce_or") and self._in_test and not site.shape:
            self.finished.append((operands[0].item(), name == "reduce_and"))
            return lambda site, x: x
        if name == "broadcast_in_dim" and len(site["broadcast_dimensions"]) in (0, len(self._shape)):
            return (lambda site, x: x) if len(site.shape) == len(self._shape) else None
        if name == "cond" and operands[0].item().op == "constant":
            return control.RULES[name]
        return primitives.ELEMENTWISE.get(name) or control.CALLS.get(name)


def element_loops(graph: LoopGraph, site: Site, operands: Arrays) -> Arrays | None:
    """The results of a `while`, or None if its elements cannot go their own ways."""
    split, end = site["cond_nconsts"], site["cond_nconsts"] + site["body_nconsts"]
    shapes = [var.aval.shape for var in site.equation.outvars]
    is_read = [site.is_read(var) for var in site.equation.outvars]
    shape = max(shapes, key=len, default=())
    is_vmapped = site["cond_jaxpr"].out_avals[0].shape == shape
    if not is_long(shape) or any(own != shape and (own or read) for own, read in zip(shapes, is_read, strict=True)):
        return None
    if not all(_stretches(operand.shape, shape) for operand in operands):
        return None
    arrays = [Lazy.of(graph, each).broadcast(shape, range(each.ndim)) for each in operands]

    def tested(fixed: Arrays, state: list[Value]) -> tuple[Value, list[tuple[Value, bool]]]:
        walker = _ElementWalker(graph, shape, in_test=not is_vmapped)
        return walker.run(site["cond_jaxpr"], [*fixed[:split], *map(array_of, state)])[0].item(), walker.finished

    def check_left_alone(fixed: Arrays, state: list[Value], updates: list[Value]) -> None:
        going, finished = tested(fixed, state)
        if len(finished) != 1:
            raise Unsupported(_NOT_ELEMENTWISE)
        [(flag, outcome)] = finished
        stays = [(going, going.like(False)), (tested(fixed, updates)[1][0][0], flag.like(outcome))]
        stays += [(new, old) for new, old, read in zip(updates, state, is_read, strict=True) if read]
        if any(assuming(new, {flag: outcome}) is not assuming(old, {flag: outcome}) for new, old in stays):
            raise Unsupported(_NOT_ELEMENTWISE)

    @functools.cache
    def run(index: Index) -> list[Value]:
        fixed = [array_of(array.at(index)) for array in arrays]

        def advance(state: list[Value]) -> list[Value]:
            walker = _ElementWalker(graph, shape, in_test=False)
            updates = flatten(walker.run(site["body_jaxpr"], [*fixed[split:end], *map(array_of, state)]))
            if not is_vmapped and index == graph.index(shape):
                check_left_alone(fixed, state, updates)
            return updates

        return graph.loop(lambda state: tested(fixed, state)[0], advance, flatten(fixed[end:]))

    results = [Lazy(graph, shape, lambda index, n=n: run(index)[n]) for n in range(len(shapes))]
    try:
        results[0].element  # noqa: B018
    except Unsupported:
        return None
    return [result if own else operands[end + n] for n, (result, own) in enumerate(zip(results, shapes, strict=True))]


def _stretches(own: tuple[int, ...], shape: tuple[int, ...]) -> bool:
    return not own or (len(own) == len(shape) and all(size in (1, full) for size, full in zip(own, shape, strict=True)))
