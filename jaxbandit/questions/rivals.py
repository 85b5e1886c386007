"""The pieces of the best arm, with no work spent on comparing the leader with itself or on looking its rivals up."""

from dataclasses import dataclass
from typing import Self

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxbandit.core.model import Model, Statistics
from jaxbandit.core.pieces import Beats, Costs, Pieces
from jaxbandit.problem.transport import transport


@dataclass(frozen=True)
class RivalCosts(Costs):
    """The cheapest way to put each arm b ε above the leader, by moving them to λ + ε and λ. Each is [arms]."""

    leader: Array
    """d(μ̂_leader, λ), which is also the derivative of `total` in w_leader."""
    rival: Array
    """d(μ̂_b, λ + ε), the derivative in w_b."""

    def pair(self, piece: Array) -> tuple[Array, Array]:
        return self.leaders, piece

    def of_challengers(self, values: Array) -> Array:
        return values


@dataclass(frozen=True)
class Rivals(Pieces):
    """For each other arm, the bandits on which it is `epsilon` above `leader`, which has the best empirical mean."""

    leader: Array
    epsilon: Array | None

    def costs(self, model: Model, statistics: Statistics, weights: Array) -> Costs:
        if not (family := model.one_parameter_family):
            return self.as_beats(len(weights)).costs(model, statistics, weights)
        leader, arms = self.leader, jnp.arange(len(weights), dtype=jnp.int32)
        leading, others, means = weights[leader], without(weights, leader), without(statistics.means, leader)
        moved = transport(family, jnp.max(statistics.means), means, others / leading, self.epsilon, weights.dtype)
        total = leading * moved.best + others * moved.other
        fall, rise = including(moved.best, leader, 0), including(moved.other, leader, 0)

        def slopes(amounts: Array) -> Array:
            return jnp.where(arms == leader, jnp.sum(amounts * fall), amounts * rise)

        return RivalCosts(including(total, leader, jnp.inf), jnp.min(total), leader, arms, slopes, fall, rise)

    def as_beats(self, arms: int) -> Beats:
        arm = jnp.arange(arms, dtype=jnp.int32)
        return Beats(arm, self.leader, self.epsilon, arm != self.leader)

    def differ_from(self, earlier: Self) -> Array:
        """With no slack, a rival's piece may stand for the bandits on which it is best, whichever arm leads."""
        return (self.leader != earlier.leader) & (self.epsilon is not None)


def without(values: Array, arm: Array) -> Array:
    """[arms − 1] from [arms]: all but `arm`'s, in order."""
    earlier = jnp.arange(len(values) - 1, dtype=jnp.int32) < arm
    return jnp.where(earlier, values[:-1], values[1:])


def including(values: Array, arm: Array, its_value: ArrayLike) -> Array:
    """The inverse of `without`."""
    own = jnp.full(1, its_value, values.dtype)
    arms, earlier, later = jnp.arange(len(values) + 1, dtype=jnp.int32), (values, own), (own, values)
    return jnp.where(arms == arm, own, jnp.where(arms < arm, jnp.concatenate(earlier), jnp.concatenate(later)))
