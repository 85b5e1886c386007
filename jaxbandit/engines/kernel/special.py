"""The error function and the gamma function, in float64 whatever the argument's type."""

import math
import operator

import numpy as np

from jaxbandit.engines.kernel.arithmetic import fold, minimum, with_sign_of
from jaxbandit.engines.kernel.elementary import cospi, exp, in_float64, log, log1p, polynomial, sinpi, sqrt
from jaxbandit.engines.kernel.graph import F32, F64, Value, fma, where

_ERF_SERIES = [2 / math.sqrt(math.pi) * (-1) ** n / (math.factorial(n) * (2 * n + 1)) for n in range(13)]
_SERIES_REACH = 0.5
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)
_SHIFT = 8


def _erf_near_zero(x: Value) -> Value:
    return x * polynomial(_ERF_SERIES, x * x)


def _gaussian(x: Value) -> Value:
    square = x * x
    return exp(-square, -fma(x, x, -square))


def _erfc_away_from_zero(x: Value) -> Value:
    """For x ≥ ½: the trapezoid rule with step ½ on erfc x = (x/π)·exp(−x²)·∫ exp(−t²)/(t² + x²) dt.

    The pole at t = ix adds a term while x < 2π. What is then left is of the order of exp(−4π²).
    """
    x = minimum(x, 30)
    square = x * x
    top, bottom = x.like(0.5), square
    for node in range(1, 14):
        term = square + node**2 / 4
        top, bottom = fma(top, term, bottom * math.exp(-(node**2) / 4)), bottom * term
    pole = where(x < 2 * math.pi, 2 / (1 - exp(4 * math.pi * x)), 0)
    return fma(_gaussian(x), x * top / (math.pi * bottom), pole)


@in_float64
def erf(x: Value) -> Value:
    return where(abs(x) < _SERIES_REACH, _erf_near_zero(x), with_sign_of(x, abs(1 - _erfc_away_from_zero(abs(x)))))


@in_float64
def erfc(x: Value) -> Value:
    tail = _erfc_away_from_zero(abs(x))
    return where(abs(x) < _SERIES_REACH, 1 - _erf_near_zero(x), where(x < 0, 2 - tail, tail))


def erf_inv(argument: Value) -> Value:
    """Winitzki's approximation, good to 0.2%, then steps of fourth order from the series of the inverse."""
    x = abs(argument).cast(F64)
    w = -log1p(-x * x)
    middle = 2 / (math.pi * 0.147) - 0.5 * w
    y = sqrt(w / (0.147 * (sqrt(fma(middle, middle, w * (1 / 0.147))) + middle)))
    for _ in range(1 if argument.dtype == F32 else 2):
        shortfall = where(y < _SERIES_REACH, x - _erf_near_zero(y), _erfc_away_from_zero(y) - (1 - x))
        u = shortfall * (math.sqrt(math.pi) / 2) / _gaussian(y)
        y = fma(u, fma(u, fma(u, fma(y * y, 4 / 3, 1 / 3), y), 1), y)
    return with_sign_of(argument, abs(where(x.eq(1), np.inf, y)).cast(argument.dtype))


@in_float64
def lgamma(x: Value) -> Value:
    """Stirling's series, after Γ(x + 1) = x·Γ(x) has made the argument large. Negative ones are reflected."""
    size = where(x < 0, 1 - x, x)
    z = where(size < _SHIFT, size + _SHIFT, size)
    series = polynomial([b / (2 * n * (2 * n - 1)) for n, b in enumerate(_BERNOULLI, 1)], 1 / (z * z)) / z
    value = fma(z - 0.5, log(z) - 1, series + (math.log(2 * math.pi) - 1) / 2)
    value -= where(size < _SHIFT, log(fold(operator.mul, [size + n for n in range(_SHIFT)])), 0)

    def reflect(held: list[Value]) -> list[Value]:
        return [math.log(math.pi) - log(abs(sinpi(held[0]))) - held[1]]

    value = where(x < 0, x.graph.when(x < 0, reflect, [x, value])[0], value)
    return where(abs(x).eq(np.inf), np.inf, where(x.eq(1) | x.eq(2), 0, value))


@in_float64
def digamma(x: Value, at_zero: Value) -> Value:
    """As `lgamma`. It is NaN at the negative whole numbers."""
    size = where(x < 0, 1 - x, x)
    z = size + _SHIFT
    series = polynomial([0, *(b / (2 * n) for n, b in enumerate(_BERNOULLI, 1))], 1 / (z * z))
    value = log(z) - 0.5 / z - series - fold(operator.add, [1 / (size + n) for n in range(_SHIFT)])

    def reflect(held: list[Value]) -> list[Value]:
        return [held[1] - math.pi * cospi(held[0]) / sinpi(held[0])]

    value = where(x < 0, x.graph.when(x < 0, reflect, [x, value])[0], value)
    return where(x.eq(0), at_zero, where((x < 0) & x.unary("floor").eq(x), np.nan, value))
