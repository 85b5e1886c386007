"""The cheapest way to move two means until the better arm no longer leads: the core of both Z and w*."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.typing import DTypeLike

from jaxbandit.problem.families import Family, Point
from jaxbandit.problem.roots import increasing_root


class Transport(NamedTuple):
    """At the minimum over λ of d(μ_best, λ) + x·d(μ_other, λ + ε)."""

    best: Array
    """d(μ_best, λ)."""
    other: Array
    """d(μ_other, λ + ε). It is also the derivative of the minimum with respect to x."""
    relief: Array
    """How fast `other` falls as log x grows. `best` rises x times as fast."""


def transport(
    family: Family,
    best: Array,
    other: Array,
    ratio: Array,
    epsilon: Array | None,
    dtype: DTypeLike,
    root: Callable[..., Array] = increasing_root,
) -> Transport:
    """Move float64 means `best` ≥ `other` − ε together, the second weighing `ratio` = x times as much as the first.

    `epsilon` is None where there is no slack. The gap is taken in float64 and the rest is done in `dtype`.
    """
    if epsilon is not None and not family.noise:
        return _with_slack(family, best, other, ratio, epsilon, dtype, root)
    gap = (best - other if epsilon is None else best - other + epsilon).astype(dtype)
    high, low = Point.of(best, dtype), Point.of(other, dtype)
    share = 1 / (1 + ratio)
    rest = ratio * share
    pooled = Point(share * high.mean + rest * low.mean, share * high.room + rest * low.room)
    fall, rise = gap * rest, gap * share
    relief = rest * rise * rise / (family.variance(pooled) + 1e-30)
    return Transport(family.divergence(high, pooled, fall), family.divergence(low, pooled, -rise), relief)


def _with_slack(
    family: Family,
    best: Array,
    other: Array,
    ratio: Array,
    epsilon: Array,
    dtype: DTypeLike,
    root: Callable[..., Array],
) -> Transport:
    """λ solves fall/V(λ) = x·rise/V(λ + ε), with fall = μ_best − λ, rise = λ + ε − μ_other and V the variance.

    The unknown is the logit of λ's place in its range, so that the distance to either end keeps its digits.
    """
    # λ and λ + ε must both be means of the family, which can force part of either move.
    top = jnp.minimum(best, family.highest - epsilon)
    bottom = jnp.maximum(other - epsilon, family.lowest)
    # The second mean ends `over` the first, or for a negative ε `under` it.
    over, under = jnp.maximum(epsilon, 0), jnp.maximum(-epsilon, 0)
    ends = (best - top, bottom - (other - epsilon), top - bottom, bottom - under, 1 - over - top)
    # Rounding can leave any of these just under 0.
    least_fall, least_rise, width, floor, ceiling_room = (jnp.maximum(end, 0).astype(dtype) for end in ends)
    over, under = over.astype(dtype), under.astype(dtype)
    _, linear, square = family.variance_coefficients

    def place(logit: Array) -> tuple[Array, Array, Point, Point, Array]:
        odds = jnp.exp(logit)
        share = 1 / (1 + odds)
        down, up = width * odds * share, width * share
        lowered = Point(floor + under + up, ceiling_room + down + over)
        raised = Point(floor + up + over, ceiling_room + under + down)
        return least_fall + down, least_rise + up, lowered, raised, down * share

    def imbalance(logit: Array) -> tuple[Array, Array, Array]:
        """The log of the two sides' ratio, its derivative with respect to `fall`, and d fall / d logit."""
        fall, rise, lowered, raised, speed = place(logit)
        lowered_variance, raised_variance = family.variance(lowered), family.variance(raised)
        bend = (linear + 2 * square * lowered.mean) / lowered_variance
        bend -= (linear + 2 * square * raised.mean) / raised_variance
        return jnp.log(fall / lowered_variance * raised_variance / (ratio * rise)), 1 / fall + 1 / rise + bend, speed

    def equation(logit: Array) -> tuple[Array, Array]:
        value, slope, speed = imbalance(logit)
        return value, slope * speed

    reach, tolerance = (40.0, 1e-2) if dtype == jnp.float32 else (120.0, 1e-9)
    start = jnp.broadcast_to(jnp.log(ratio), jnp.broadcast_shapes(ratio.shape, width.shape))
    logit = root(equation, start, -reach, reach, absolute=tolerance)
    fall, rise, lowered, raised, _ = place(logit)
    relief = rise / family.variance(raised) / imbalance(logit)[1]
    costs = (
        family.divergence(Point.of(best, dtype), lowered, fall),
        family.divergence(Point.of(other, dtype), raised, -rise),
    )
    # A λ held at an end of its range does not move with x.
    return Transport(*costs, jnp.where(jnp.isfinite(relief) & (relief > 0), relief, 0))


def likelihood_ratio(
    family: Family, best: Array, best_count: Array, other: Array, other_count: Array, epsilon: Array | None = None
) -> Array:
    """Z, the generalised log-likelihood ratio against "the other arm is better by ε or more", as a float32.

    The means are float64, with `best` ≥ `other`.
    """
    best_count, other_count = best_count.astype(jnp.float32), other_count.astype(jnp.float32)
    moved = transport(family, best, other, other_count / best_count, epsilon, jnp.float32)
    return best_count * moved.best + other_count * moved.other
