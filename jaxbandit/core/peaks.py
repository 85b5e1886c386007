"""Pieces in which one arm is at the top, and may have to carry others with it."""

from dataclasses import dataclass
from typing import Any, Self

import jax.numpy as jnp
from jax import Array

from jaxbandit.core.model import Model, Statistics
from jaxbandit.core.pieces import Costs, Pieces, linear_costs
from jaxbandit.problem.roots import increasing_root


@dataclass(frozen=True)
class Peaks(Pieces):
    """For each arm b, the bandits on which every arm a is at most `below[b, a]` under b and `above[b, a]` over it."""

    below: Array
    above: Array
    """Both are [arms, arms], with zeros on the diagonal."""
    where: Array

    @property
    def width(self) -> int:
        return len(self.where)

    def costs(self, model: Model, statistics: Statistics, weights: Array) -> Costs:
        """Given b's height, each other arm is clipped into its range. The cost is convex in that height."""
        means, dtype = statistics.means, weights.dtype
        arm = jnp.arange(len(means), dtype=jnp.int32)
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
        start = jnp.log(weights[leader] / weights)
        nearest = place(increasing_root(slope, start, -reach, reach, absolute=tolerance))[0]
        is_moved = (nearest != means) & counted[:, None]
        moves = jnp.where(is_moved, model.divergence_in(dtype, statistics, arms, nearest), 0)
        return linear_costs(lambda w: jnp.sum(w * moves, axis=1), weights, leader, arm, counted)

    def differ_from(self, earlier: Self) -> Any:
        return jnp.any((self.below != earlier.below) | (self.above != earlier.above), axis=1)
