"""Whole rounds of a round robin at once, for as long as its test cannot pass in the middle of one."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxbandit.engines.sequential.pulling import Arms


class Rounds(NamedTuple):
    """The fields of a trial that whole rounds change."""

    counts: Array
    sums: Array
    pulls: Array
    is_stuck: Array
    """Whether what comes next needs an ordinary step."""


class _Reached(NamedTuple):
    sums: Array
    rounds: Array
    high: Array
    """The highest mean."""
    low: Array
    """The lower mean of two fixed arms."""
    goes_on: Array


def pulls_at_once(arms: int) -> int:
    """Few enough for a call to end on time, and enough to hide the work before the first round."""
    return max(2**16, 64 * arms)


def round_robin(arms: Arms, cannot_stop: Callable[[Array, Array, Array], Array], start: Rounds, room: Array) -> Rounds:
    """Draws each round, and keeps it if no test on the way could have passed. It takes at most `room` pulls.

    On the way each arm has its old mean or its new one. So no leader's is above the highest of those, and any leader
    has a rival among two fixed arms whose mean is at least the lowest of theirs. `cannot_stop` is told these two means,
    and the most pulls that an arm has.
    """
    size, mean_of = len(start.sums), arms.rewards.mean_of
    first = jnp.argmax(start.sums)
    second = jnp.argmax(jnp.where(jnp.arange(size) == first, -jnp.inf, start.sums))
    last = start.counts[0] + jnp.minimum(room, pulls_at_once(size)) // size

    def after(sums: Array, count: Array) -> _Reached:
        high, low = jnp.max(sums), jnp.minimum(sums[first], sums[second])
        return _Reached(sums, count, mean_of(high, count), mean_of(low, count), jnp.bool(True))

    def try_round(old: _Reached) -> _Reached:
        new = after(old.sums + arms.pull_each(old.rounds)[0], old.rounds + 1)
        is_safe = cannot_stop(jnp.maximum(old.high, new.high), jnp.minimum(old.low, new.low), new.rounds)
        return new._replace(sums=jnp.where(is_safe, new.sums, old.sums), rounds=old.rounds + is_safe, goes_on=is_safe)

    end = lax.while_loop(lambda now: now.goes_on & (now.rounds < last), try_round, after(start.sums, start.counts[0]))
    return Rounds(jnp.full_like(start.counts, end.rounds), end.sums, end.rounds * size, end.rounds == start.counts[0])
