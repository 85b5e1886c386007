from dataclasses import dataclass

import jax.numpy as jnp
from jax import Array

from jaxbandit.core.model import Model, Statistics
from jaxbandit.core.rewards import Rewards
from jaxbandit.problem.families import Family
from jaxbandit.problem.transport import transport


@dataclass(frozen=True)
class OneParameter(Model):
    """Every arm follows one family, so its mean says all of it."""

    family: Family

    name = property(lambda self: self.family.name)
    label = property(lambda self: self.family.label)
    options = property(lambda self: self.family.options)
    lowest = property(lambda self: self.family.lowest)
    highest = property(lambda self: self.family.highest)

    @property
    def one_parameter_family(self) -> Family:
        return self.family

    def divergence(self, statistics: Statistics, arm: Array, mean: Array) -> Array:
        return self.family.kl(statistics.means[arm], mean)

    def meet(
        self, statistics: Statistics, high: Array, low: Array, ratio: Array, by: Array | None
    ) -> tuple[Array, Array]:
        best, other = statistics.means[high], statistics.means[low]
        # The result for a pair that needs no move is not read, but a search for its meeting point would be slow.
        other = jnp.minimum(other, best) if by is None else jnp.where(other < best + by, other, best - 2 * jnp.abs(by))
        moved = transport(self.family, best, other, ratio, by, ratio.dtype)
        return moved.best, moved.other

    def misfit(self, rewards: Rewards) -> str | None:
        if rewards.own_method:
            return f"no proof covers arms with their own `{rewards.own_method}`"
        if self.family.covers(rewards.law):
            return None
        return f"the rule takes {rewards.label} rewards for {self.label} ones"
