"""Pieces in which one arm is at the top, and may have to carry others with it."""

from dataclasses import dataclass
from typing import Any, Self

import jax.numpy as jnp
from jax import Array

from jaxbandit.core.model import Model, Statistics
from jaxbandit.core.pieces import Beats, Costs, Pieces, Rows, linear_costs
from jaxbandit.problem.roots import increasing_root

# Two solvers reach the same cost only to within their tolerances.
_UNDER_ROUNDING = 0.999


@dataclass(frozen=True)
class Peaks(Pieces):
    """For each arm b, the bandits on which every arm a is at most `below[b, a]` under b and `above[b, a]` over it."""

    below: Array
    above: Array
    """Both are [arms, arms], with zeros on the diagonal."""
    where: Array
    peaks: Array | None = None
    """If there is not a row for every arm, the b of each."""

    @property
    def width(self) -> int:
        return self.above.shape[1]

    def costs(self, model: Model, statistics: Statistics, weights: Array) -> Costs:
        """Given b's height, each other arm is clipped into its range. The cost is convex in that height."""
        means, dtype = statistics.means, weights.dtype
        arm = jnp.arange(len(means), dtype=jnp.int32)
        peaks = arm if self.peaks is None else self.peaks
        arms, leader = jnp.broadcast_to(arm, self.above.shape), jnp.argmax(means).astype(jnp.int32)
        # Above `high` no arm has to fall, and under `low` none has to rise.
        high = jnp.minimum(jnp.max(means - self.above, axis=1), model.highest)
        floor = model.lowest - jnp.min(self.above, axis=1)
        counted = self.where & (floor < model.highest)
        low = jnp.where(counted, jnp.minimum(jnp.maximum(jnp.min(means + self.below, axis=1), floor), high), high)

        def place(logit: Array) -> tuple[Array, Array]:
            """The unknown is the logit of the height's place, so that its distance to either end keeps its digits."""
            share = 1 / (1 + jnp.exp(-logit).astype(means.dtype))
            height = (low + share * (high - low))[:, None]
            return jnp.clip(means, height - self.below, height + self.above), share * (1 - share) * (high - low)

        def slope(logit: Array) -> tuple[Array, Array]:
            nearest, speed = place(logit)
            force, stiffness = (
                jnp.sum(jnp.where(nearest != means, weights * each, 0), axis=1)
                for each in model.tension(dtype, statistics, arms, nearest)
            )
            return jnp.where(high > low, force, 0), stiffness * speed.astype(dtype)

        reach, tolerance = (15.0, 2e-2) if dtype == jnp.float32 else (34.0, 1e-7)
        start = jnp.log(weights[leader] / (weights if self.peaks is None else weights[peaks]))
        nearest = place(increasing_root(slope, start, -reach, reach, absolute=tolerance))[0]
        is_moved = (nearest != means) & counted[:, None]
        moves = jnp.where(is_moved, model.divergence_in(dtype, statistics, arms, nearest), 0)
        return linear_costs(lambda w: jnp.sum(w * moves, axis=1), weights, leader, peaks, counted)

    def rows_of(self, model: Model, statistics: Statistics, weights: Array) -> list[Rows]:
        """A piece costs at least what it takes to bring its peak near enough to the leader."""
        arm, leader = jnp.arange(len(weights), dtype=jnp.int32), jnp.argmax(statistics.means).astype(jnp.int32)
        pairs = Beats(arm, leader, -self.above[:, leader], self.where).costs(model, statistics, weights)

        def costs(row: Array) -> Costs:
            alone = Peaks(*(each[row][None] for each in (self.below, self.above, self.where, arm)))
            return alone.costs(model, statistics, weights)

        return [Rows(jnp.where(jnp.isnan(pairs.total), 0, _UNDER_ROUNDING * pairs.total), 1, costs, arm)]

    def differ_from(self, earlier: Self) -> Any:
        return jnp.any((self.below != earlier.below) | (self.above != earlier.above), axis=1)
