"""An arm's score in a round as a falling function of one uniform, with that function's inverse on the host.

In a round of no pulls all arms have one law, so the highest scores are a random set.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Protocol, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from scipy import special

from jaxbandit.randomness.binomial_quantile import binomial_quantile
from jaxbandit.randomness.round_sums import HostArray

MOST_PULLS = 2**30
_MOST_SERIES_PULLS = 8000
# A lot fills half the way to the next sum, so that no rounding can carry it there.
_LOT_WIDTH = 0.5
# In standard errors. The smallest uniform gives 8.2.
_GAUSSIAN_REACH = 9

Reach = Callable[[float], HostArray]
"""From a score to each arm's chance of reaching it, which never falls as the arm's mean rises."""


class RoundQuantiles(Protocol):
    """A pytree. `pulls` is the number of pulls of each arm in the round."""

    @property
    def nanoseconds(self) -> int:
        """About what one score takes on a CPU core."""

    def scores(self, pulls: Array, means: Array, u: Array) -> Array:
        """The float64 score of each arm whose chance of being reached is `u`."""

    def mean(self, pulls: Array, score: Array) -> Array:
        """The empirical mean that a score stands for."""

    def span(self, pulls: int, means: HostArray) -> tuple[float, float]:
        """On the host: two scores that all those of these arms lie between."""

    def reach(self, pulls: int, means: HostArray) -> Reach:
        """On the host: the inverse of `scores`."""


@partial(jax.tree_util.register_dataclass, data_fields=[], meta_fields=["by_series"])
@dataclass(frozen=True)
class BernoulliQuantiles:
    """The score is the number of successes plus a lot, which orders the arms that tie."""

    by_series: bool

    @classmethod
    def up_to(cls, pulls: int) -> Self:
        return cls(pulls <= _MOST_SERIES_PULLS)

    @property
    def nanoseconds(self) -> int:
        return 120 if self.by_series else 400

    def scores(self, pulls: Array, means: Array, u: Array) -> Array:
        successes, lot = binomial_quantile(u, pulls.astype(jnp.float64), means, self.by_series)
        return successes + _LOT_WIDTH * lot

    def mean(self, pulls: Array, score: Array) -> Array:
        return jnp.floor(score) / pulls

    def span(self, pulls: int, means: HostArray) -> tuple[float, float]:
        return -1, pulls + 1

    def reach(self, pulls: int, means: HostArray) -> Reach:
        @cache
        def at_least(successes: int) -> HostArray:
            if 0 < successes <= pulls:
                return special.betainc(successes, pulls - successes + 1, means)
            return np.full(len(means), float(successes <= 0))

        def chances(score: float) -> HostArray:
            successes = math.floor(score)
            lot = min((score - successes) / _LOT_WIDTH, 1)
            return (1 - lot) * at_least(successes) + lot * at_least(successes + 1)

        return chances


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class GaussianQuantiles:
    """The score is the empirical mean."""

    sigma: HostArray

    @property
    def nanoseconds(self) -> int:
        return 70

    def scores(self, pulls: Array, means: Array, u: Array) -> Array:
        error = self.sigma / jnp.sqrt(jnp.maximum(pulls, 1).astype(jnp.float64))
        return jnp.where(pulls > 0, means, 0) + error * math.sqrt(2) * lax.erf_inv(1 - 2 * u)

    def mean(self, pulls: Array, score: Array) -> Array:
        return score

    def span(self, pulls: int, means: HostArray) -> tuple[float, float]:
        centres, error = self._law(pulls, means)
        return centres.min() - _GAUSSIAN_REACH * error, centres.max() + _GAUSSIAN_REACH * error

    def reach(self, pulls: int, means: HostArray) -> Reach:
        centres, error = self._law(pulls, means)
        return lambda score: special.ndtr((centres - score) / error)

    def _law(self, pulls: int, means: HostArray) -> tuple[HostArray, float]:
        return means if pulls else np.zeros_like(means), float(self.sigma) / math.sqrt(max(pulls, 1))
