"""The binomial distribution inverted at a given uniform, so that a draw is a monotone function of it."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxbandit.randomness.binomial_law import far_tail, mass
from jaxbandit.randomness.fence import fence
from jaxbandit.randomness.series import log, polynomial

_STRIDE = 16
# Adding so small a share changes no bit of a sum, so an element is not touched by how long its neighbours take.
_NEGLIGIBLE_SHARE = 2.0**-55
# No uniform resolves a mass under this, and only rounding can lead a walk there.
_NEGLIGIBLE_MASS = 1e-20
# Abramowitz and Stegun's formula 26.2.23, which is within 4.5e-4 of the normal quantile.
_NORMAL_NUMERATOR = (2.515517, 0.802853, 0.010328)
_NORMAL_DENOMINATOR = (1.0, 1.432788, 0.189269, 0.001308)


class Outcome(NamedTuple):
    value: Array
    mass: Array
    """P(X = value)."""
    beyond: Array
    """P(X > value)."""


def binomial_quantile(u: Array, trials: Array, p: Array, by_series: bool) -> tuple[Array, Array]:
    """The count k with P(X > k) < u ≤ P(X ≥ k), and the share of P(X = k) that lies above u.

    For a uniform u the count is binomial, and the share is uniform and independent of it.

    Args:
        u: Values strictly between 0 and 1, of shape [n].
        trials: A float64 scalar from 0 to 2³⁰.
        p: The chances of success, of shape [n].
        by_series: Whether a tail is summed term by term, in a time that grows as √trials, or found by quadrature.
    """
    # In the lower half the failures are counted, so that the tail to be matched is always the small one.
    upper = u < 0.5
    tail = fence(jnp.minimum(u, 1 - u))
    success = jnp.where(upper, p, 1 - p)
    failure = jnp.where(upper, 1 - p, p)
    odds = fence(success / jnp.maximum(failure, 1e-200))

    count = fence(_guess(tail, trials, success, failure))
    deviation = jnp.where(success <= failure, count - trials * success, trials * failure - (trials - count))
    at_count = fence(mass(count, trials - count, deviation, success, failure))
    if by_series:
        beyond = _sum_beyond(count, at_count, trials, odds)
    else:
        beyond = far_tail(count + 1, trials - count - 1, deviation + 1, success, failure)
        beyond = jnp.where((count < trials) & (success > 0), beyond, 0)

    found = _walk(Outcome(count, at_count, beyond), tail, trials, odds)
    share = jnp.clip((tail - found.beyond) / found.mass, 0, 1)
    return jnp.where(upper, found.value, trials - found.value), jnp.where(upper, 1 - share, share)


def _guess(tail: Array, trials: Array, p: Array, q: Array) -> Array:
    """Cornish and Fisher's approximation of the count with an upper tail of at most ½. It is seldom off by over 1."""
    root = fence(jnp.sqrt(-2 * log(tail)))
    z = root - polynomial(_NORMAL_NUMERATOR, root) / polynomial(_NORMAL_DENOMINATOR, root)
    spread = z * jnp.sqrt(trials * p * q)
    # Unlimited, the skew would carry a nearly certain count to where its mass underflows.
    skew = jnp.clip((q - p) * (z * z - 1) / 6, -spread / 2, spread)
    return jnp.minimum(jnp.floor(trials * p + spread + skew + 0.5), trials)


def _sum_beyond(count: Array, at_count: Array, trials: Array, odds: Array) -> Array:
    """P(X > count), from the ratios of neighbouring masses."""

    def add_terms(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        done, term, total = state
        # The terms of a stride share a denominator, which saves all but one division.
        product = jnp.ones_like(term)
        denominator = jnp.ones_like(term)
        numerator = jnp.zeros_like(term)
        for offset in range(_STRIDE):
            k = count + done + offset
            product *= jnp.maximum(trials - k, 0) * odds
            denominator *= k + 1
            numerator = numerator * (k + 1) + product
        return done + _STRIDE, term * product / denominator, total + term * numerator / denominator

    def unfinished(state: tuple[Array, Array, Array]) -> Array:
        _, term, total = state
        return jnp.any(term * _STRIDE > total * _NEGLIGIBLE_SHARE)

    return lax.while_loop(unfinished, add_terms, (jnp.float64(0), at_count, jnp.zeros_like(at_count)))[2]


def _walk(start: Outcome, tail: Array, trials: Array, odds: Array) -> Outcome:
    """From a guess to the outcome that holds `tail`. Each element keeps one direction, so rounding makes no cycle."""
    upwards = tail <= start.beyond

    def moves(at: Outcome) -> Array:
        rises = (tail <= at.beyond) & (at.value < trials) & (at.mass > _NEGLIGIBLE_MASS)
        falls = (tail > at.beyond + at.mass) & (at.value > 0)
        return jnp.where(upwards, rises, falls)

    def step(at: Outcome) -> Outcome:
        higher = at.mass * odds * (trials - at.value) / (at.value + 1)
        lower = at.mass * at.value / (odds * (trials - at.value + 1))
        above = Outcome(at.value + 1, higher, at.beyond - higher)
        below = Outcome(at.value - 1, lower, at.beyond + at.mass)
        moving = moves(at)
        parts = zip(above, below, at, strict=True)
        return Outcome(*(jnp.where(moving, jnp.where(upwards, up, down), here) for up, down, here in parts))

    return lax.while_loop(lambda at: jnp.any(moves(at)), step, start)
