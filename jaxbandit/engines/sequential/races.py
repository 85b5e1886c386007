"""Many rounds of a race at once, with the arms that are still in it packed side by side."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxbandit.core.packing import packed
from jaxbandit.core.rule import Ruling, Standings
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
    rounds: Array
    """The pulls of each arm in the field."""
    trial: Rounds
    """Its counts and sums are right for the arms that have left."""
    active: Array
    pulls_next: Array
    goes_on: Array


def race(
    arms: Arms, judge: Callable[[Standings], Ruling], start: Rounds, active: Array, room: Array
) -> tuple[Rounds, Array]:
    """The trial and its active arms, after as many rounds as `judge` can rule on from the standings alone.

    It takes at most `room` pulls.
    """
    rows, nowhere = jnp.arange(len(active), dtype=jnp.int32), len(active)
    last = start.pulls + jnp.minimum(room, pulls_at_once(len(active)))

    def turn(state: _Race) -> _Race:
        """The round that the last ruling called for, if any, and the next ruling with its drop."""
        field = state.field
        is_in = rows < field.size
        drawn = arms.pull_listed(field.arms, field.true_means, state.rounds)[0]
        sums = jnp.where(is_in, jnp.where(state.pulls_next, field.sums + drawn, field.sums), field.sums)
        rounds = state.rounds + state.pulls_next
        pulls = state.trial.pulls + jnp.where(state.pulls_next, field.size, 0)

        highest, second, lowest = _extremes(sums, is_in)
        mean = partial(arms.rewards.mean_of, counts=rounds)
        ruling = judge(Standings(mean(highest), mean(second), mean(lowest), rounds, pulls))
        size = field.size - ruling.drops_worst
        is_decided = ruling.goes_on & (size > 1)
        goes_on = is_decided & (size <= last - pulls)

        drops = goes_on & ruling.drops_worst
        worst = jnp.where(drops, random_among(field.arms, is_in & (sums == lowest), ruling.salt), nowhere)
        its_row = jnp.max(jnp.where(is_in & (field.arms == worst), rows, jnp.iinfo(jnp.int32).min))
        is_vacated, has_left = rows == jnp.where(drops, its_row, nowhere), rows == worst

        def closed_up(column: Array) -> Array:
            return jnp.where(is_vacated, column[size], column)

        counts = jnp.where(has_left, rounds, state.trial.counts)
        return _Race(
            field=_Field(closed_up(field.arms), closed_up(field.true_means), closed_up(sums), field.size - drops),
            rounds=rounds,
            trial=Rounds(counts, jnp.where(has_left, lowest, state.trial.sums), pulls, is_stuck=~is_decided),
            active=state.active & ~has_left,
            pulls_next=ruling.pulls,
            goes_on=goes_on,
        )

    order, size = packed(active)
    field = _Field(order, arms.means[order], start.sums[order], size)
    first = _Race(field, jnp.max(start.counts), start, active, pulls_next=jnp.bool(False), goes_on=jnp.bool(True))
    end = lax.while_loop(lambda state: state.goes_on, turn, first)
    homes = jnp.where(rows < end.field.size, end.field.arms, nowhere)
    made = end.trial._replace(
        counts=jnp.where(end.active, end.rounds, end.trial.counts),
        sums=end.trial.sums.at[homes].set(end.field.sums, mode="drop"),
        is_stuck=end.trial.is_stuck | (end.trial.pulls == start.pulls),
    )
    return made, end.active


def _extremes(sums: Array, is_in: Array) -> tuple[Array, Array, Array]:
    """The highest, the next, which may be equal to it, and the lowest."""
    highest = jnp.max(jnp.where(is_in, sums, -jnp.inf))
    is_shared = jnp.sum(is_in & (sums == highest), dtype=jnp.int32) > 1
    second = jnp.where(is_shared, highest, jnp.max(jnp.where(is_in & (sums < highest), sums, -jnp.inf)))
    return highest, second, jnp.min(jnp.where(is_in, sums, jnp.inf))
