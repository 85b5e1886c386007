"""The primitives that go through a long vector one element at a time: running totals, and sorting."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxbandit.engines.kernel.arithmetic import clamp, minimum, total_order
from jaxbandit.engines.kernel.arrays import Arrays, array_of, each
from jaxbandit.engines.kernel.graph import Value, where
from jaxbandit.engines.kernel.loops.lazy import Lazy
from jaxbandit.engines.kernel.ordering import is_after, sorting_key
from jaxbandit.engines.kernel.primitives import CUMULATIVE, Rule, Site


def _by_rows(axis_name: str, rule: Rule, site: Site, *arrays: Lazy) -> Any:
    """`rule` is for vectors, and `axis_name` the parameter that says along which axis they lie."""
    primitive, axis = site.equation.primitive, site[axis_name]
    if arrays[0].ndim == 1:
        return rule(site, *arrays)

    def definition(*arrays: Array) -> Any:
        moved = [jnp.moveaxis(array, axis, -1) for array in arrays]
        rows = [array.reshape(-1, array.shape[-1]) for array in moved]
        results = lax.map(lambda row: primitive.bind(*row, **{**site.equation.params, axis_name: 0}), rows)
        return jax.tree.map(lambda result: jnp.moveaxis(result.reshape(*moved[0].shape[:-1], -1), -1, axis), results)

    return site.walk(definition, arrays)


def _accumulate(combine: Callable[[Value, Value], Value], site: Site, x: Lazy) -> Lazy:
    def advance(number: Value, state: Arrays) -> Arrays:
        earlier = x.size - 1 - number if site["reverse"] else number
        place = earlier - 1 if site["reverse"] else earlier + 1
        total = combine(state[0].at((earlier,)), state[0].at((place,)))
        return [site.walker.with_row(state[0], array_of(total), place)]

    return site.walker.repeat(x.size - 1, advance, [x])[0]


def _sorted_places(site: Site, keys: Sequence[Lazy]) -> Lazy:
    """By a merge sort, which is stable. Each round merges runs twice as long as the last one did."""
    walker, size = site.walker, keys[0].size
    keys = [key.stored for key in keys]

    def merge_runs(number: Value, state: Arrays) -> Arrays:
        [places], run = state, number.like(1) << number

        def take_next(place: Value, state: Arrays) -> Arrays:
            start = place & (0 - 2 * run)
            left = where(place.eq(start), start, state[1].item())
            right = start + run + place - left
            first, second = (places.at((minimum(at, size - 1),)) for at in (left, right))
            is_later = is_after([key.at((first,)) for key in keys], [key.at((second,)) for key in keys])
            takes_right = (right < minimum(start + 2 * run, size)) & ((left >= start + run) | is_later)
            merged = walker.with_row(state[0], array_of(where(takes_right, second, first)), place)
            return [merged, array_of(where(takes_right, left, left + 1))]

        return walker.repeat(size, take_next, [places, array_of(number.like(0))])[:1]

    return walker.repeat((size - 1).bit_length(), merge_runs, [Lazy(keys[0].graph, [size], lambda index: index[0])])[0]


def _reordered(vector: Lazy, places: Lazy, size: int) -> Lazy:
    """If the plan has skipped the sort, the places can be anything."""
    return vector.mapped([size], lambda index: [clamp(0, places.at(index), vector.size - 1)])


def _sort(site: Site, *vectors: Lazy) -> list[Lazy]:
    places = _sorted_places(site, [each(sorting_key, vector) for vector in vectors[: site["num_keys"]]])
    return [_reordered(vector, places, vector.size) for vector in vectors]


def _top(site: Site, vector: Lazy) -> list[Lazy]:
    places = _sorted_places(site, [each(lambda value: ~total_order(value), vector)])
    return [_reordered(vector, places, site["k"]), places.mapped([site["k"]], lambda index: index)]


RULES: dict[str, Rule] = {
    **{name: partial(_by_rows, "axis", partial(_accumulate, combine)) for name, combine in CUMULATIVE.items()},
    "sort": partial(_by_rows, "dimension", _sort),
    "top_k": partial(_by_rows, "axis", _top),
}
