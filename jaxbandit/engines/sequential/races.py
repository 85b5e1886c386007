"""Many rounds of a race at once, with the arms that are still in it packed side by side."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxbandit.core.rule import Ruling, Standings
from jaxbandit.core.shortlist import packed
from jaxbandit.engines.sequential.pulling import Arms
from jaxbandit.engines.sequential.rounds import Rounds, pulls_at_once
from jaxbandit.randomness.ties import random_among


class _Field(NamedTuple):
    """The arms that are in the race, in the first `size` rows."""

    arms: Array
    true_means: Array
    sums: Array
    size: Array


class _Race(NamedTuple):
    field: _Field
    count: Array
    """Of each arm in the field."""
    trial: Rounds
    """Its counts and sums are those of the arms that have left."""
    active: Array
    pulls_next: Array
    goes_on: Array


def race(
    arms: Arms, judge: Callable[[Standings], Ruling], start: Rounds, active: Array, room: Array
) -> tuple[Rounds, Array]:
    """The trial and its active arms, after as many rounds as `judge` can rule on from the standings alone.

    It takes at most `room` pulls.
    """
    rows, units = jnp.arange(len(active), dtype=jnp.int32), arms.rewards.units
    last = start.pulls + jnp.minimum(room, pulls_at_once(len(rows)))

    def turn(state: _Race) -> _Race:
        field, is_in = state.field, rows < state.field.size
        drawn = arms.pull_listed(field.arms, field.true_means, state.count)[0]
        sums = jnp.where(is_in, jnp.where(state.pulls_next, field.sums + drawn, field.sums), field.sums)
        count = state.count + state.pulls_next
        pulls = state.trial.pulls + jnp.where(state.pulls_next, field.size, 0)

        highest = jnp.max(jnp.where(is_in, sums, -jnp.inf))
        lowest = jnp.min(jnp.where(is_in, sums, jnp.inf))
        is_shared = jnp.sum(is_in & (sums == highest), dtype=jnp.int32) > 1
        second = jnp.where(is_shared, highest, jnp.max(jnp.where(is_in & (sums < highest), sums, -jnp.inf)))
        ruling = judge(Standings(*(total / (count * units) for total in (highest, second, lowest)), count, pulls))
        size = field.size - ruling.drops_worst
        is_decided = ruling.goes_on & (size > 1)
        goes_on = is_decided & (size <= last - pulls)

        # With no drop, the writes below go to a place that does not exist.
        drops = goes_on & ruling.drops_worst
        worst = jnp.where(drops, random_among(field.arms, is_in & (sums == lowest), ruling.salt), len(rows))
        row = jnp.where(drops, jnp.max(jnp.where(is_in & (field.arms == worst), rows, jnp.iinfo(jnp.int32).min)), len(rows))
        closed_up = (jnp.where(rows == row, each[size], each) for each in (field.arms, field.true_means, sums))
        has_left = rows == worst
        counts, totals = jnp.where(has_left, count, state.trial.counts), jnp.where(has_left, lowest, state.trial.sums)
        following = _Field(*closed_up, field.size - drops)
        trial = Rounds(counts, totals, pulls, ~is_decided)
        return _Race(following, count, trial, state.active & ~has_left, ruling.pulls, goes_on)

    order, size = packed(active)
    field = _Field(order, arms.means[order], start.sums[order], size)
    first = _Race(field, jnp.max(start.counts), start, active, jnp.bool(False), jnp.bool(True))
    field, count, trial, active, _, _ = lax.while_loop(lambda state: state.goes_on, turn, first)
    sums = trial.sums.at[jnp.where(rows < field.size, field.arms, len(rows))].set(field.sums, mode="drop")
    is_stuck = trial.is_stuck | (trial.pulls == start.pulls)
    return Rounds(jnp.where(active, count, trial.counts), sums, trial.pulls, is_stuck), active
