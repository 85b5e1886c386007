"""Reductions of long arrays."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from jaxbandit.engines.kernel import arithmetic as a
from jaxbandit.engines.kernel.arrays import Arrays, Values, array_of, each
from jaxbandit.engines.kernel.graph import FIXED, I32, Value, where
from jaxbandit.engines.kernel.loops.graph import Fold, Index, is_long
from jaxbandit.engines.kernel.loops.lazy import Lazy, unravelled
from jaxbandit.engines.kernel.loops.support import at_position, is_vector, support
from jaxbandit.engines.kernel.primitives import REDUCTIONS, Rule, Site, highest, lowest

_IGNORING_REPEATS = ("reduce_max", "reduce_min", "reduce_and", "reduce_or")


class _Reduction:
    """Of one or more arrays of one shape."""

    def __init__(self, fold: Fold, merge: Callable[..., list[Value]]) -> None:
        self.fold = fold
        self.merge = merge

    def over(self, site: Site, arrays: list[Lazy], axes: Sequence[int]) -> Values:
        """The last of the totals."""
        graph, shape = arrays[0].graph, arrays[0].shape
        others = [axis for axis in range(len(shape)) if axis not in axes]
        inner, outer = (tuple(shape[axis] for axis in some) for some in (axes, others))

        def terms_at(within: Index, place: Index) -> list[Value]:
            index = dict(zip([*axes, *others], within + place, strict=True))
            return [array.at(tuple(index[axis] for axis in range(len(shape)))) for array in arrays]

        def swept(place: Index) -> Value:
            parts = [Lazy(graph, inner, lambda within, n=n: terms_at(within, place)[n]) for n in range(len(arrays))]
            return self._whole(parts)

        def unrolled(place: Index) -> Value:
            indices = [tuple(graph.constant(at, I32) for at in within) for within in np.ndindex(inner)]
            return a.fold(self.merge, [terms_at(within, place) for within in indices] or [self.fold.neutral])[-1]

        def in_turn(place: Index) -> Value:
            def advance(state: list[Value]) -> list[Value]:
                return [state[0] + 1, *self.merge(state[1:], terms_at(unravelled(state[0], inner), place))]

            start = [graph.constant(0, I32), *self.fold.neutral]
            return graph.loop(lambda state: state[0] < math.prod(inner), advance, start, is_counted=True)[-1]

        def sweep_row(row: Value, totals: Arrays) -> Arrays:
            return [site.walker.with_row(totals[0], array_of(swept(unravelled(row, outer))), row)]

        if not is_long(outer):
            return Lazy(graph, outer, swept if is_long(inner) else unrolled).settled()
        if not is_long((math.prod(inner),)):
            return Lazy(graph, outer, unrolled)
        if graph.across in [graph.index(shape)[axis] for axis in others]:
            return Lazy(graph, outer, in_turn)
        blank = Lazy(graph, [math.prod(outer)], lambda index: self.fold.neutral[-1])
        return site.walker.repeat(blank.size, sweep_row, [blank])[0].reshape(outer)

    def _whole(self, arrays: list[Lazy]) -> Value:
        first, neutral = arrays[0], self.fold.neutral[0]

        def simplicity(rest: Value) -> Value | None:
            return rest if rest is neutral or (self.fold.ignores_repeats and rest.varies == FIXED) else None

        points, head, rest = support(first, simplicity)
        is_simple = simplicity(rest) is not None
        if is_simple and head is None and len(arrays) == 1 and is_vector(first):
            total = [rest]
            for number, point in enumerate(points):
                term = at_position(first, point)
                for earlier in [] if self.fold.ignores_repeats else points[:number]:
                    term = where(point.eq(earlier), neutral, term)
                total = self.merge(total, [term])
            return total[0]
        extent = head if is_simple and not points else None
        if extent is not None and rest is not neutral:
            # One element past the head stands for all the rest.
            extent = a.minimum(extent + 1, first.graph.axes(first.shape)[0][1])
        return first.graph.reduce(first.shape, [array.element for array in arrays], self.fold, extent)[-1]


def _reduce(name: str, site: Site, x: Lazy, axes: Sequence[int] | None = None) -> Values:
    combine, neutral = REDUCTIONS[name]

    def merge(left: list[Value], right: list[Value]) -> list[Value]:
        return [combine(left[0], right[0])]

    fold = x.graph.fold([site.constant(neutral(site.dtype))], merge, merge, name in _IGNORING_REPEATS)
    return _Reduction(fold, merge).over(site, [x], site["axes"] if axes is None else axes)


def _place_of_extreme(greatest: bool, site: Site, x: Lazy) -> Values:
    """The first NaN wins, and otherwise the first of the extreme."""
    graph, [axis], dtype = x.graph, site["axes"], site.equation.invars[0].aval.dtype

    def beats(one: Value, other: Value) -> Value:
        return ~(one <= other if greatest else one >= other) & ~a.is_nan(other)

    def taken(takes: Value, left: list[Value], right: list[Value]) -> list[Value]:
        return [where(takes, new, old) for old, new in zip(left, right, strict=True)]

    def step(left: list[Value], right: list[Value]) -> list[Value]:
        return taken(beats(right[0], left[0]), left, right)

    def merge(left: list[Value], right: list[Value]) -> list[Value]:
        return taken(beats(right[0], left[0]) | (~beats(left[0], right[0]) & (right[1] < left[1])), left, right)

    neutral = [graph.constant((lowest if greatest else highest)(dtype), dtype), graph.constant(0, I32)]
    places = Lazy(graph, x.shape, lambda index: index[axis])
    found = _Reduction(graph.fold(neutral, step, merge, True), merge).over(site, [x, places], [axis])
    return each(lambda place: place.cast(site.dtype), found)


def _dot(site: Site, x: Lazy, y: Lazy) -> Values:
    (x_summed, y_summed), (x_batch, y_batch) = site["dimension_numbers"]
    shape = (*site.shape, *(x.shape[axis] for axis in x_summed))
    summed = range(len(site.shape), len(shape))

    def spread(array: Lazy, batch: Sequence[int], its_summed: Sequence[int], first_free: int) -> Lazy:
        free = [axis for axis in range(array.ndim) if axis not in (*batch, *its_summed)]
        targets = [*range(len(batch)), *range(first_free, first_free + len(free)), *summed]
        places = dict(zip([*batch, *free, *its_summed], targets, strict=True))
        converted = Lazy.of(array.graph, each(partial(a.convert, dtype=site.dtype), array))
        return converted.broadcast(shape, [places[axis] for axis in range(array.ndim)])

    factors = spread(x, x_batch, x_summed, len(x_batch)), spread(y, y_batch, y_summed, x.ndim - len(x_summed))
    return _reduce("reduce_sum", site, each(a.multiply, *factors), summed)


RULES: dict[str, Rule] = {
    **{name: partial(_reduce, name) for name in REDUCTIONS},
    "argmax": partial(_place_of_extreme, True),
    "argmin": partial(_place_of_extreme, False),
    "dot_general": _dot,
}
