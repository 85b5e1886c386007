"""Scalar operations with XLA's meaning at the edges, where machines trap or disagree."""

import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from jaxbandit.engines.kernel.graph import BOOL, Value, where

T = TypeVar("T")


def fold(combine: Callable[[T, T], T], items: Sequence[T]) -> T:
    """Combines neighbours, in a tree whose shape depends on the number of items alone."""
    half = len(items) // 2
    return combine(fold(combine, items[:half]), fold(combine, items[half:])) if half else items[0]


def is_nan(x: Value) -> Value:
    return x.ne(x) if x.is_float else x.graph.constant(False, BOOL)


def maximum(x: Value, y: Any) -> Value:
    return _extreme(operator.gt, x, x.like(y))


def minimum(x: Value, y: Any) -> Value:
    return _extreme(operator.lt, x, x.like(y))


def _extreme(beats: Callable[[Value, Value], Value], x: Value, y: Value) -> Value:
    """NaN if either is. The first choice is one instruction on x86, and already passes on a NaN in `y`."""
    x, y = (y, x) if y.op == "constant" else (x, y)
    return where(is_nan(x), x, where(beats(x, y), x, y))


def clamp(low: Any, x: Value, high: Any) -> Value:
    return minimum(maximum(x, low), high)


def add(x: Value, y: Value) -> Value:
    return x | y if x.dtype == BOOL else x + y


def multiply(x: Value, y: Value) -> Value:
    return x & y if x.dtype == BOOL else x * y


def divide(x: Value, y: Value) -> Value:
    """For integers, x/0 has all bits set, and the least over −1 is itself."""
    return x / y if x.is_float else where(y.eq(0), ~x.like(0), x / _safe_divisor(x, y))


def remainder(x: Value, y: Value) -> Value:
    """With the sign of x. For integers, x mod 0 is x."""
    return _float_remainder(x, y) if x.is_float else where(y.eq(0), x, x % _safe_divisor(x, y))


def _safe_divisor(x: Value, y: Value) -> Value:
    overflows = y.eq(-1) & x.eq(np.iinfo(x.dtype).min) if x.dtype.kind == "i" else False
    return where(y.eq(0) | overflows, 1, y)


def _float_remainder(x: Value, y: Value) -> Value:
    """Long division in binary, in which every subtraction is exact."""
    size, fraction = abs(y), (1 << np.finfo(x.dtype).nmant) - 1
    defined = (abs(x) < np.inf) & (size >= np.finfo(x.dtype).tiny)

    def subtract(state: list[Value]) -> list[Value]:
        aligned = ((state[0].view("i") & ~fraction) | (size.view("i") & fraction)).view("f")
        return [state[0] - where(aligned > state[0], aligned * 0.5, aligned)]

    [left] = x.graph.loop(lambda state: defined & (state[0] >= size), subtract, [abs(x)])
    return where(defined, with_sign_of(x, left), np.nan)


def shift_left(x: Value, count: Value) -> Value:
    return where(count.view("u") < x.bits, x << _capped(count), 0)


def shift_right_logical(x: Value, count: Value) -> Value:
    return where(count.view("u") < x.bits, x.view("u") >> _capped(count).view("u"), 0).view(x.dtype.kind)


def shift_right_arithmetic(x: Value, count: Value) -> Value:
    return (x.view("i") >> _capped(count).view("i")).view(x.dtype.kind)


def _capped(count: Value) -> Value:
    return minimum(count.view("u"), count.bits - 1).view(count.dtype.kind)


def convert(x: Value, dtype: np.dtype) -> Value:
    """A float saturates in an integer type, and NaN becomes 0."""
    if not x.is_float or dtype.kind not in "iu":
        return x.cast(dtype)
    limits = np.iinfo(dtype)
    too_high = x >= float(limits.max + 1)
    within = where(is_nan(x) | too_high, 0, maximum(x, float(limits.min)))
    return where(too_high, limits.max, within.cast(dtype))


def with_sign_of(x: Value, size: Value) -> Value:
    """`size`, whose sign bit must be clear, with that of x."""
    return (size.view("u") | (x.view("u") & (1 << x.bits - 1))).view("f")


def sign(x: Value) -> Value:
    positive = where(x > 0, 1, x)
    return positive if x.dtype.kind == "u" else where(x < 0, -1, positive)


def round_half_away(x: Value) -> Value:
    whole = abs(x).unary("floor")
    return with_sign_of(x, where(abs(x) - whole >= 0.5, whole + 1, whole))


def integer_power(x: Value, exponent: int) -> Value:
    if exponent < 0:
        return 1 / integer_power(x, -exponent)
    if exponent < 2:
        return x if exponent else x.like(1)
    squared = integer_power(x * x, exponent // 2)
    return x * squared if exponent % 2 else squared


def next_after(x: Value, toward: Value) -> Value:
    here, there = total_order(x), total_order(toward)
    stepped = (x.view("i") + where((here < there) ^ (here < 0), here.like(1), -1)).view("f")
    from_zero = where(abs(x).view("i").eq(0), with_sign_of(toward, here.like(1).view("f")), stepped)
    equal = here.eq(there) | (abs(x).view("i") | abs(toward).view("i")).eq(0)
    return where(is_nan(x) | is_nan(toward), np.nan, where(equal, toward, from_zero))


def total_order(x: Value) -> Value:
    """An integer that orders floats as −NaN < −∞ < −0 < 0 < ∞ < NaN."""
    if not x.is_float:
        return x
    word = x.view("i")
    return where(word < 0, word ^ np.iinfo(word.dtype).max, word)
