"""A graph with sweeps over long arrays, and scratch memory to keep them in.

An array in scratch memory is written once, so reading it is as pure as arithmetic. The one exception is the state of a
loop, which is overwritten when all else in the loop's body is done.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxbandit.engines.kernel.arrays import Shape
from jaxbandit.engines.kernel.graph import (
    ACROSS,
    BOOL,
    FIXED,
    I32,
    I64,
    OUTER,
    Buffer,
    Graph,
    Unsupported,
    Value,
    where,
)

Index = tuple[Value, ...]
"""An int32 for each axis."""
Combine = Callable[[list[Value], list[Value]], list[Value]]

LONGEST_UNROLLED = 16
SWEEPS = ("reduce", "fill", "overwrite", "export")
PADDING = 32
"""How many elements a sweep may read or write past the end of an array."""
ROW = "row"
"""The target of a sweep that overwrites one row of an array."""
_LARGEST_ARRAY = 2**27


def is_long(shape: Shape) -> bool:
    return max(shape, default=0) > LONGEST_UNROLLED and 0 not in shape


class Fold(NamedTuple):
    """How a reduction goes from `neutral` to its totals. The last two are expressions in `left` and `right`."""

    neutral: list[Value]
    left: list[Value]
    right: list[Value]
    step: list[Value]
    """Takes in a later element."""
    merge: list[Value]
    """Joins two partial totals, in either order."""
    is_exact: bool
    """Whether the order of the elements changes no rounding."""
    ignores_repeats: bool


class Sweep(NamedTuple):
    """The operands of a sweep are an extent for each of its `indices`, and then what its kind needs."""

    indices: Index
    """From the outermost to the one across the lanes."""
    length: int
    """The most that the last extent can be."""
    target: Any = None
    """A reduction's `Fold`, an export's `Buffer`, or `ROW`."""


class LoopGraph(Graph):
    def __init__(self, most_work: int) -> None:
        super().__init__(most_work)
        self.across = Value("index", I32, (), None, self.root, ACROSS)
        self._outer = functools.cache(lambda axis: Value("index", I32, (), axis, self.root, OUTER))
        self.numbers = self.buffer("numbers", np.dtype("u1"))
        """The constants, which are left out of the code so that arrays of any length can share it."""
        self.scratch = self.buffer("scratch", np.dtype("u1"))

    def index(self, shape: Shape) -> Index:
        """Of the element that a sweep over this shape is at. The last long axis goes across the lanes."""
        across = max(axis for axis, size in enumerate(shape) if size > LONGEST_UNROLLED)
        outer = [self._outer(axis) if size > 1 else self.constant(0, I32) for axis, size in enumerate(shape)]
        return *outer[:across], self.across, *outer[across + 1 :]

    def axes(self, shape: Shape) -> list[tuple[Value, int]]:
        """The indices that a sweep moves, with their sizes, from the outermost on."""
        moving = [(index, size) for index, size in zip(self.index(shape), shape, strict=True) if size > 1]
        return sorted(moving, key=lambda axis: axis[0].varies)

    def position(self, shape: Shape, index: Index) -> Value:
        """In the order of the rows."""
        position = self.constant(0, I32)
        for size, place in zip(shape, index, strict=True):
            position = position * size + place
        return position

    def read(self, home: Value | Buffer, position: Value, dtype: np.dtype) -> Value:
        """From a buffer, or from the array at this place in scratch memory."""
        buffer, start = (None, home) if isinstance(home, Value) else (home, self.constant(0, I64))
        if (first := self.first_of_run(position)) is not None:
            return self.apply("read_run", dtype, start, first, self.across, data=buffer)
        return self.apply("read", dtype, start, position, data=buffer)

    def first_of_run(self, position: Value) -> Value | None:
        """If neighbouring lanes have neighbouring positions, that of the element 0."""
        if position is self.across:
            return self.constant(0, I32)
        if position.op == "add" and position.varies == ACROSS:
            rest, moving = sorted(position.args, key=lambda arg: arg.varies)
            if rest.varies < ACROSS and (first := self.first_of_run(moving)) is not None:
                return first + rest
        return None

    def load(self, buffer: Buffer, index: Value | int) -> Value:
        return self.read(buffer, index, buffer.dtype) if isinstance(index, Value) else super().load(buffer, index)

    def reduce(self, shape: Shape, elements: list[Value], fold: Fold, extent: Value | None = None) -> list[Value]:
        """The totals of `elements`, which are expressions in `index(shape)`. `extent` shortens the first axis."""
        sweep = self._sweep("reduce", shape, extent, elements, fold)
        return [self._placed("total", each.dtype, [sweep], place) for place, each in enumerate(elements)]

    def fold(self, neutral: list[Value], step: Combine, merge: Combine, ignores_repeats: bool) -> Fold:
        left, right = ([Value("term", each.dtype, (), None, self.root, ACROSS) for each in neutral] for _ in range(2))
        is_exact = ignores_repeats or not neutral[0].is_float
        return Fold(neutral, left, right, step(left, right), merge(left, right), is_exact, ignores_repeats)

    def tabulate(self, shape: Shape, element: Value, is_state: bool = False) -> Value:
        """The place of a new array in scratch memory. The start of a loop's state is made anew each time."""
        operands = [self.slot(math.prod(shape), element.dtype), self._target(shape, self.constant(0, I32)), element]
        return self._sweep("fill", shape, None, operands, None, stays_here=is_state)

    def slot(self, size: int, dtype: np.dtype) -> Value:
        if size > _LARGEST_ARRAY:
            raise Unsupported(f"an array of {size:,} numbers is too large for the kernel")
        return Value("slot", I64, (), (size + PADDING) * dtype.itemsize, self.root)

    def overwrite(
        self, state: Value, shape: Shape, element: Value, extent: Value, offset: Value, is_row: bool
    ) -> Value:
        """The block of this shape at `offset`. Like `poke`, it gives the state's place again, as the loop's update."""
        operands = [state, self._target(shape, offset), element]
        return self._sweep("overwrite", shape, extent, operands, ROW if is_row else None, stays_here=True)

    def poke(self, state: Value, position: Value, value: Value) -> Value:
        return self._add("poke", I64, [state, position, value])

    def export(
        self, buffer: Buffer, shape: Shape, position: Value, element: Value, extent: Value | None = None
    ) -> None:
        operands = [self.constant(0, I64), position, element]
        self.effects.append(self._sweep("export", shape, extent, operands, buffer, stays_here=True))

    def when(
        self, condition: Value, compute: Callable[[list[Value]], list[Value]], operands: list[Value]
    ) -> list[Value]:
        """The plan finds the branches for itself, from the choices that read their results."""
        return compute(operands)

    def _target(self, shape: Shape, offset: Value) -> Value:
        """Where a sweep writes: the start of its run, or else the position of each element."""
        position = self.position(shape, self.index(shape)) + offset
        first = self.first_of_run(position)
        return position if first is None else first

    def _sweep(
        self, op: str, shape: Shape, extent: Value | None, operands: list[Value], target: Any, stays_here: bool = False
    ) -> Value:
        axes = self.axes(shape)
        extents = [self.constant(size, I32) for _, size in axes]
        if extent is not None:
            extents[0] = extent
        data = Sweep(tuple(index for index, _ in axes), axes[-1][1], target)
        sweep = (self._add if stays_here else self._placed)(op, I64, [*extents, *operands], data)
        sweep.varies = FIXED
        return sweep

    def _simplified(self, op: str, dtype: np.dtype, args: Sequence[Value]) -> Value | None:
        if op == "select" and args[0].varies == FIXED and args[0].op not in ("constant", "xor"):
            condition, yes, no = args
            if yes is not no and _same_element(yes, no):
                return self.apply(yes.op, dtype, where(condition, yes.args[0], no.args[0]), *yes.args[1:])
            # As `and` or `or`, it would no longer say that one side need not be worked out.
            if dtype == BOOL and (yes.op == "constant") != (no.op == "constant"):
                return None
        if op == "cast" and dtype == I32 and bare(args[0]).op == "index":
            return bare(args[0])
        if op == "lt" and bare(args[0]).op == "index" and args[1].op == "constant" and args[1].data <= 0:
            return self.constant(False, BOOL)
        return super()._simplified(op, dtype, args)


def bare(value: Value) -> Value:
    """An index as it was before it was given another integer type."""
    while value.op == "cast" and value.dtype.kind in "iu" and value.bits >= 32 and value.args[0].dtype.kind in "iu":
        value = value.args[0]
    return value


def _same_element(one: Value, other: Value) -> bool:
    """Whether both read scratch memory, at one position of two arrays."""
    if one.op not in ("read", "read_run") or one.op != other.op or one.data or other.data:
        return False
    return one.args[1] is other.args[1]
