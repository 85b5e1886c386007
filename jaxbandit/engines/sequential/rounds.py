"""Whole rounds of a round robin at once, for as long as its test cannot pass in the middle of one."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxbandit.engines.sequential.pulling import Arms

# Short enough for a call to end on time, and long enough to hide the search for the two best arms.
_MOST_PULLS, _LEAST_ROUNDS = 2**16, 16


class Rounds(NamedTuple):
    sums: Array
    count: Array
    """Of every arm."""
    is_safe: Array
    """Whether the last round that was tried was made."""


def safe_rounds(arms: Arms, cannot_stop: Callable[[Array, Array, Array], Array], start: Rounds, room: Array) -> Rounds:
    """Draws each round, and keeps it if no test on the way could have passed. It takes at most `room` pulls.

    On the way each arm has its old mean or its new one. So no leader's is above the highest of those, and any leader
    has a rival among two fixed arms whose mean is at least the lowest of theirs. `cannot_stop` is told these two means,
    and the most pulls that an arm has.
    """
    size, units = len(start.sums), arms.rewards.units
    first = jnp.argmax(start.sums)
    second = jnp.argmax(jnp.where(jnp.arange(size) == first, -jnp.inf, start.sums))
    last = start.count + jnp.minimum(room // size, max(_MOST_PULLS // size, _LEAST_ROUNDS))

    def ends(sums: Array, count: Array) -> tuple[Array, Array]:
        return jnp.max(sums) / (count * units), jnp.minimum(sums[first], sums[second]) / (count * units)

    def try_round(state: tuple[Rounds, tuple[Array, Array]]) -> tuple[Rounds, tuple[Array, Array]]:
        (sums, count, _), (high_before, low_before) = state
        drawn = sums + arms.pull_each(count)[0]
        high, low = ends(drawn, count + 1)
        is_safe = cannot_stop(jnp.maximum(high, high_before), jnp.minimum(low, low_before), count + 1)
        return Rounds(jnp.where(is_safe, drawn, sums), count + is_safe, is_safe), (high, low)

    state = start, ends(start.sums, start.count)
    return lax.while_loop(lambda state: state[0].is_safe & (state[0].count < last), try_round, state)[0]
