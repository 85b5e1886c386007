"""Reading and writing arrays at places that are known only at run time. Registers have no addresses, so it selects."""

import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from jaxbandit.engines.kernel.arithmetic import clamp, fold
from jaxbandit.engines.kernel.arrays import Values, array_of, each, from_rows, rows
from jaxbandit.engines.kernel.graph import I32, I64, Buffer, Value, where

# Up to this many, selecting is quicker than a load at a different address for each lane.
_MOST_SELECTED = 8


def pick(choices: Sequence[Value], index: Value) -> Value:
    """`choices[index]`, for an int32 index that is in range."""
    if index.op == "constant":
        return choices[index.data]
    if len(choices) > _MOST_SELECTED and (loaded := _from_memory(choices, index)) is not None:
        return loaded
    index.graph.spend(len(choices))
    chosen = choices[0]
    for place, choice in enumerate(choices[1:], 1):
        chosen = where(index.eq(place), choice, chosen)
    return chosen


def _from_memory(choices: Sequence[Value], index: Value) -> Value | None:
    """One load, if the choices are constants or lie evenly spaced in a buffer."""
    ops, dtype = {choice.op for choice in choices}, choices[0].dtype
    if ops == {"constant"}:
        content = np.array([choice.data for choice in choices], dtype).tobytes()
        return index.graph.load(Buffer("", dtype, content), index)
    if ops == {"load"}:
        (buffer, first), stride = choices[0].data, choices[1].data[1] - choices[0].data[1]
        if all(choice.data == (buffer, first + stride * place) for place, choice in enumerate(choices)):
            return index.graph.load(buffer, first + stride * index)
    return None


def _last_start(start: Value, room: int) -> int:
    return min(room, np.iinfo(start.dtype).max)


def clamped(start: Value, room: int) -> Value:
    return clamp(0, start, _last_start(start, room)).cast(I32)


def _fitted(starts: Sequence[Value], shape: Sequence[int], sizes: Sequence[int]) -> list[Value]:
    return [clamped(at, whole - size) for at, whole, size in zip(starts, shape, sizes, strict=True)]


def fits(starts: Sequence[Value], shape: Sequence[int], sizes: Sequence[int]) -> Value:
    ends = zip(starts, shape, sizes, strict=True)
    return fold(operator.and_, [(at >= 0) & (at <= _last_start(at, whole - size)) for at, whole, size in ends])


def window(array: Values, starts: Sequence[Value], sizes: Sequence[int]) -> Values:
    """A block of the array. A start is moved as far as it takes for the block to fit."""
    # Fixed starts go first, since they only narrow the choice.
    for axis in sorted(range(array.ndim), key=lambda axis: starts[axis].op != "constant"):
        room = array.shape[axis] - sizes[axis]
        start = clamped(starts[axis], room)
        picked = [[pick(row[at : at + room + 1], start) for at in range(sizes[axis])] for row in rows(array, [axis])]
        array = from_rows(picked, (*array.shape[:axis], sizes[axis], *array.shape[axis + 1 :]), axis)
    return array


def update_window(array: Values, update: Values, *starts: Value) -> Values:
    """A start is moved as far as it takes for the update to fit."""
    result = array.copy()
    _write(result, update, _fitted(starts, array.shape, update.shape), lambda old, new: new)
    return result


def _write(array: Values, update: Values, starts: Sequence[Value], combine: Callable[[Value, Value], Value]) -> None:
    """In place. An update that does not fit is dropped whole."""

    def places(start: Value, room: int) -> list[tuple[int, Value]]:
        candidates = range(_last_start(start, room) + 1)
        if start.op == "constant":
            candidates = candidates[int(start.data) :][:1] if start.data >= 0 else range(0)
        return [(place, start.eq(place)) for place in candidates]

    if not starts:
        array[()] = combine(array[()], update[()])
        return
    axes = [places(at, whole - size) for at, whole, size in zip(starts, array.shape, update.shape, strict=True)]
    for choice in np.ndindex(*map(len, axes)):
        corner, matches = zip(*(axis[place] for axis, place in zip(axes, choice, strict=True)), strict=True)
        block = tuple(slice(at, at + size) for at, size in zip(corner, update.shape, strict=True))
        here = array_of(fold(operator.and_, matches))
        array[block] = each(lambda here, old, new: where(here, combine(old, new), old), here, array[block], update)


def _starts(
    array: Values, indices: Values, indexed: Sequence[int], batched: Sequence[int], batching: Sequence[int]
) -> Iterator[tuple[tuple[int, ...], list[Value]]]:
    """For each vector of indices of a gather or a scatter: its place, and the start that it gives on every axis."""
    graph = array.flat[0].graph
    for place in np.ndindex(indices.shape[:-1]):
        known = {axis: graph.constant(place[source], I64) for axis, source in zip(batched, batching, strict=True)}
        known.update(zip(indexed, indices[place], strict=True))
        yield place, [known.get(axis, graph.constant(0, I64)) for axis in range(array.ndim)]


def gather(
    array: Values, indices: Values, numbers: Any, sizes: Sequence[int], shape: Sequence[int], fill: Value | None
) -> Values:
    """XLA's gather, to an array of this `shape`. With no `fill`, indices out of range are clamped."""
    result = np.empty(shape, object)
    offsets_last: Values = np.moveaxis(result, numbers.offset_dims, range(indices.ndim - 1, len(shape)))
    batching = numbers.operand_batching_dims, numbers.start_indices_batching_dims
    for place, starts in _starts(array, indices, numbers.start_index_map, *batching):
        block = window(array, starts, sizes)
        if fill is not None:
            block = each(where, array_of(fits(starts, array.shape, sizes)), block, array_of(fill))
        offsets_last[(*place, ...)] = block.reshape(offsets_last.shape[len(place) :])
    return result


def scatter(
    array: Values, indices: Values, updates: Values, numbers: Any, combine: Callable[[Value, Value], Value], clip: bool
) -> Values:
    """XLA's scatter, with the updates in order. Those out of range are dropped, unless `clip` clamps their indices."""
    result = array.copy()
    windows_last: Values = np.moveaxis(updates, numbers.update_window_dims, range(indices.ndim - 1, updates.ndim))
    batching = numbers.operand_batching_dims, numbers.scatter_indices_batching_dims
    for place, starts in _starts(array, indices, numbers.scatter_dims_to_operand_dims, *batching):
        block = np.expand_dims(windows_last[(*place, ...)], (*numbers.inserted_window_dims, *batching[0]))
        _write(result, block, _fitted(starts, array.shape, block.shape) if clip else starts, combine)
    return result
