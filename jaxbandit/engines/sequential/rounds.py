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


def pulls_at_once(arms: int) -> int:
    """Few enough for a call to end on time, and enough to hide the work before the first round."""
    return max(2**16, 64 * arms)


def round_robin(arms: Arms, cannot_stop: Callable[[Array, Array, Array], Array], start: Rounds, room: Array) -> Rounds:
    """Draws each round, and keeps it if no test on the way could have passed. It takes at most `room` pulls.

    On the way each arm has its old mean or its new one. So no leader's is above the highest of those, and any leader
    has a rival among two fixed arms whose mean is at least the lowest of theirs. `cannot_stop` is told these two means,
    and the most pulls that an arm has.
    """
    size, units = len(start.sums), arms.rewards.units
    first = jnp.argmax(start.sums)
    second = jnp.argmax(jnp.where(jnp.arange(size) == first, -jnp.inf, start.sums))
    last = start.counts[0] + jnp.minimum(room, pulls_at_once(size)) // size

    def ends(sums: Array, count: Array) -> tuple[Array, Array]:
        return jnp.max(sums) / (count * units), jnp.minimum(sums[first], sums[second]) / (count * units)

    def try_round(state: tuple[Array, ...]) -> tuple[Array, ...]:
        _, count, sums, high_before, low_before = state
        drawn = sums + arms.pull_each(count)[0]
        high, low = ends(drawn, count + 1)
        is_safe = cannot_stop(jnp.maximum(high, high_before), jnp.minimum(low, low_before), count + 1)
        return is_safe, count + is_safe, jnp.where(is_safe, drawn, sums), high, low

    state = jnp.bool(True), start.counts[0], start.sums, *ends(start.sums, start.counts[0])
    _, count, sums, _, _ = lax.while_loop(lambda state: state[0] & (state[1] < last), try_round, state)
    return Rounds(jnp.full_like(start.counts, count), sums, count * size, count == start.counts[0])
