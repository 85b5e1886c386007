"""The protocol of what a rule assumes of the rewards."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxbandit.core.rewards import Rewards
from jaxbandit.custom.part import Part
from jaxbandit.problem.families import Family
from jaxbandit.problem.roots import increasing_root


class Statistics(NamedTuple):
    """What each arm has paid so far. Each array has the arms as its first axis."""

    counts: Array
    sums: Array
    means: Array
    summaries: Any = ()
    """The totals of `Model.summarise`."""


@dataclass(frozen=True)
class Model(Part):
    """How much the rewards so far say against other means. Write `divergence`."""

    lowest: ClassVar[float] = -math.inf
    highest: ClassVar[float] = math.inf
    """With `lowest`, the range of a mean."""

    @abstractmethod
    def divergence(self, statistics: Statistics, arm: Array, mean: Array) -> Array:
        """The evidence from each pull of `arm` against its having this `mean`. Both are arrays of one shape.

        It must be 0 at the empirical mean, and convex and differentiable in `mean`.
        """

    def summarise(self, reward: Array) -> Any:
        """What to add up for each arm beside the reward itself, such as its square: any pytree."""
        return ()

    @property
    def one_parameter_family(self) -> Family | None:
        """The family that all the arms are taken to follow, if the model says no more than that."""
        return None

    def misfit(self, rewards: Rewards) -> str | None:
        """Why theorems on this model do not hold for these rewards."""
        return f"no proof covers the model {self.name}"

    def meet(
        self, statistics: Statistics, high: Array, low: Array, ratio: Array, by: Array | None
    ) -> tuple[Array, Array]:
        """The divergences of two arms at the cheapest means that put `low` above `high` by `by`, or level with it.

        `low` has `ratio` times the weight of `high`. The arguments broadcast, and `ratio` sets the precision.
        """
        high, low, ratio = jnp.broadcast_arrays(high, low, ratio)
        shift = 0.0 if by is None else by
        top = jnp.minimum(statistics.means[high], self.highest - shift)
        bottom = jnp.maximum(statistics.means[low] - shift, self.lowest)

        def divergences(share: Array) -> tuple[Array, Array]:
            mean = bottom + share * (top - bottom)
            return self.divergence(statistics, high, mean), self.divergence(statistics, low, mean + shift)

        def slope(share: Array) -> Array:
            falling, rising = jax.jvp(divergences, (share,), (jnp.ones_like(share),))[1]
            return falling + ratio * rising

        start, tolerance = 1 / (1 + ratio.astype(jnp.float64)), jnp.finfo(ratio.dtype).eps ** 0.5
        share = increasing_root(
            lambda share: jax.jvp(slope, (share,), (jnp.ones_like(share),)), start, 0.0, 1.0, absolute=float(tolerance)
        )
        falling, rising = divergences(share)
        return falling.astype(ratio.dtype), rising.astype(ratio.dtype)
