"""The primitives that move the elements of long arrays about. Each says where an element of its result comes from."""

import functools
import itertools
import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from jax import lax

from jaxbandit.engines.kernel.arithmetic import clamp
from jaxbandit.engines.kernel.arrays import Arrays, Shape
from jaxbandit.engines.kernel.graph import BOOL, I32, Value, where
from jaxbandit.engines.kernel.indexing import clamped, fits
from jaxbandit.engines.kernel.loops.graph import Index, bare, is_long
from jaxbandit.engines.kernel.loops.lazy import Lazy, unravelled
from jaxbandit.engines.kernel.primitives import SCATTERS, Rule, Site, scattered


def window(array: Lazy, starts: Sequence[Value], sizes: Sequence[int]) -> Lazy:
    """A start is moved as far as it takes for the block to fit."""
    corner = _fitted(starts, array.shape, sizes)
    return array.mapped(sizes, lambda index: [*map(operator.add, index, corner)])


def update_window(array: Lazy, update: Lazy, starts: Sequence[Value]) -> Lazy:
    corner = _fitted(starts, array.shape, update.shape)
    return _written(array, update, corner, array.graph.constant(True, BOOL), lambda old, new: new)


def _fitted(starts: Sequence[Value], shape: Shape, sizes: Sequence[int]) -> list[Value]:
    rooms = map(operator.sub, shape, sizes)
    return [clamped(at, room) if room else at.graph.constant(0, I32) for at, room in zip(starts, rooms, strict=True)]


def _written(array: Lazy, update: Lazy, corner: Sequence[Value], wanted: Value, combine: Callable[..., Value]) -> Lazy:
    """With `update` combined into the block at `corner`, which fits."""

    def formula(index: Index, old: Value) -> Value:
        is_inside, within = wanted, []
        for place, start, size, whole in zip(index, corner, update.shape, array.shape, strict=True):
            if size == whole:
                within.append(place)
            elif size == 1:
                is_inside &= place.eq(start)
                within.append(place.like(0))
            else:
                is_inside &= (place >= start) & (place < start + size)
                within.append(clamp(0, place - start, size - 1))
        return where(is_inside, combine(old, update.kept.at(tuple(within))), old)

    return Lazy(array.graph, array.shape, formula, [array])


def _block(x: Lazy, shape: Shape, starts: Sequence[int], strides: Sequence[int] | None = None) -> Lazy:
    steps = list(zip(starts, strides or [1] * x.ndim, strict=True))
    return x.mapped(shape, lambda index: [at * by + start for at, (start, by) in zip(index, steps, strict=True)])


def _concatenate(parts: Sequence[Lazy], axis: int, shape: Shape) -> Lazy:
    parts = [part for part in parts if part.size]
    starts = [0, *itertools.accumulate(part.shape[axis] for part in parts[:-1])]

    def formula(index: Index) -> Value:
        chosen = None
        for part, start in zip(parts, starts, strict=True):
            place = clamp(0, index[axis] - start, part.shape[axis] - 1) if part.shape[axis] > 1 else index[0].like(0)
            element = part.kept.at((*index[:axis], place, *index[axis + 1 :]))
            chosen = element if chosen is None else where(index[axis] < start, chosen, element)
        assert chosen is not None
        return chosen

    return Lazy(parts[0].graph, shape, formula)


def _stack(site: Site, *parts: Lazy) -> Lazy:
    axis = site["axis"]
    one = (*site.shape[:axis], 1, *site.shape[axis + 1 :])
    return _concatenate([part.reshape(one) for part in parts], axis, site.shape)


def _split(x: Lazy, axis: int, sizes: Sequence[int]) -> list[Lazy]:
    def part(start: int, size: int) -> Lazy:
        starts = [start if each == axis else 0 for each in range(x.ndim)]
        return _block(x, (*x.shape[:axis], size, *x.shape[axis + 1 :]), starts)

    return [part(int(end - size), int(size)) for end, size in zip(np.cumsum(sizes), sizes, strict=True)]


def _unstack(site: Site, x: Lazy) -> list[Lazy]:
    return [part.reshape(site.shape) for part in _split(x, site["axis"], [1] * x.shape[site["axis"]])]


def _pad(site: Site, x: Lazy, filler: Lazy) -> Lazy:
    def formula(index: Index) -> Value:
        is_inside, source = x.graph.constant(True, BOOL), []
        for place, size, (low, _, gap) in zip(index, x.shape, site["padding_config"], strict=True):
            source.append(clamp(0, (place - low) / (1 + gap), size - 1))
            is_inside &= (source[-1] * (1 + gap) + low).eq(place)
        return where(is_inside, x.kept.at(tuple(source)), filler.at(()))

    return Lazy(x.graph, site.shape, formula)


def _transpose(x: Lazy, permutation: Sequence[int]) -> Lazy:
    return x.broadcast([x.shape[axis] for axis in permutation], np.argsort(permutation).tolist())


def _reverse(site: Site, x: Lazy) -> Lazy:
    def source(index: Index) -> list[Value]:
        return [x.shape[axis] - 1 - at if axis in site["dimensions"] else at for axis, at in enumerate(index)]

    return x.mapped(x.shape, source)


def _tile(site: Site, x: Lazy) -> Lazy:
    return x.mapped(site.shape, lambda index: [*map(operator.mod, index, x.shape)])


def _starts(x: Lazy, indices: Lazy, place: Index, indexed: Sequence[int], batching: Any) -> list[Value]:
    """The start on every axis that one vector of a gather's or a scatter's indices gives."""
    zero = x.graph.constant(0, I32)
    known = {axis: place[source] for axis, source in zip(*batching, strict=True)}
    known.update({axis: indices.at((*place, zero + number)) for number, axis in enumerate(indexed)})
    return [known.get(axis, zero) for axis in range(x.ndim)]


def _gather(site: Site, x: Lazy, indices: Lazy) -> Lazy:
    numbers, sizes = site["dimension_numbers"], site["slice_sizes"]
    batching = numbers.operand_batching_dims, numbers.start_indices_batching_dims
    windowed = [axis for axis in range(x.ndim) if axis not in (*numbers.collapsed_slice_dims, *batching[0])]

    def formula(index: Index) -> Value:
        place = tuple(at for axis, at in enumerate(index) if axis not in numbers.offset_dims)
        offsets = {axis: index[source] for axis, source in zip(windowed, numbers.offset_dims, strict=True)}
        lengths = dict(zip(index, site.shape, strict=True))
        is_inside, source = x.graph.constant(True, BOOL), []
        for axis, start in enumerate(_starts(x, indices, place, numbers.start_index_map, batching)):
            room = x.shape[axis] - sizes[axis]
            # A sweep's own index needs no check, and then reads its neighbours together.
            if bare(start).op == "index" and lengths.get(bare(start), math.inf) <= room + 1:
                source.append(bare(start) + offsets.get(axis, 0))
            else:
                is_inside &= fits([start], [x.shape[axis]], [sizes[axis]])
                source.append(_fitted([start], (x.shape[axis],), [sizes[axis]])[0] + offsets.get(axis, 0))
        element = x.kept.at(tuple(source))
        is_filled = site["mode"] == lax.GatherScatterMode.FILL_OR_DROP
        return where(is_inside, element, site.constant(site["fill_value"])) if is_filled else element

    return Lazy(x.graph, site.shape, formula)


def _scatter(site: Site, x: Lazy, indices: Lazy, updates: Lazy) -> Lazy:
    """The updates in order. Those out of range are dropped, unless their indices are to be clamped."""
    graph, numbers, places = x.graph, site["dimension_numbers"], indices.shape[:-1]
    batching = numbers.operand_batching_dims, numbers.scatter_indices_batching_dims
    windowed = [axis for axis in range(x.ndim) if axis not in (*numbers.inserted_window_dims, *batching[0])]
    lengths = dict(zip(windowed, (updates.shape[axis] for axis in numbers.update_window_dims), strict=True))
    sizes = [lengths.get(axis, 1) for axis in range(x.ndim)]
    is_many = is_long((math.prod(places),))
    if is_many:
        indices, updates = (each.stored if is_long(each.shape) else each for each in (indices, updates))

    def update_one(array: Lazy, number: Value) -> Lazy:
        place = unravelled(number, places)

        def source(index: Index) -> list[Value]:
            offsets, others = iter(index[axis] for axis in windowed), iter(place)
            return [next(offsets if axis in numbers.update_window_dims else others) for axis in range(updates.ndim)]

        starts = _starts(x, indices, place, numbers.scatter_dims_to_operand_dims, batching)
        is_clipped = site["mode"] == lax.GatherScatterMode.CLIP
        wanted = graph.constant(True, BOOL) if is_clipped else fits(starts, x.shape, sizes)
        corner = _fitted(starts, x.shape, sizes)
        return _written(array, updates.mapped(sizes, source), corner, wanted, partial(scattered, site))

    def advance(number: Value, state: Arrays) -> Arrays:
        return [update_one(Lazy.of(graph, state[0]), number).settled()]

    if is_many:
        return site.walker.repeat(math.prod(places), advance, [x.settled()])[0]
    return functools.reduce(update_one, [graph.constant(number, I32) for number in range(math.prod(places))], x)


def _scalars(arrays: Sequence[Lazy]) -> list[Value]:
    return [array.at(()) for array in arrays]


def _generated(formula: Callable[[Site, Index], Value], site: Site) -> Lazy:
    graph: Any = site.walker.graph
    return Lazy(graph, site.shape, partial(formula, site))


RULES: dict[str, Rule] = {
    **dict.fromkeys(SCATTERS, _scatter),
    "broadcast_in_dim": lambda site, x: x.broadcast(site.shape, site["broadcast_dimensions"]),
    "concatenate": lambda site, *parts: _concatenate(parts, site["dimension"], site.shape),
    "dynamic_slice": lambda site, x, *starts: window(x, _scalars(starts), site.shape),
    "dynamic_update_slice": lambda site, x, new, *starts: update_window(x, new, _scalars(starts)),
    "empty": partial(_generated, lambda site, index: site.constant(0)),
    "gather": _gather,
    "iota": partial(_generated, lambda site, index: index[site["dimension"]].cast(site.dtype)),
    "pad": _pad,
    "reshape": lambda site, x: _transpose(x, site["dimensions"] or range(x.ndim)).reshape(site.shape),
    "rev": _reverse,
    "slice": lambda site, x: _block(x, site.shape, site["start_indices"], site["strides"]),
    "split": lambda site, x: _split(x, site["axis"], site["sizes"]),
    "squeeze": lambda site, x: x.reshape(site.shape),
    "stack": _stack,
    "tile": _tile,
    "transpose": lambda site, x: _transpose(x, site["permutation"]),
    "unstack": _unstack,
}
