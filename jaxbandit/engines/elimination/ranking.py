"""A bandit's arms in order of falling mean. Both engines work on these ranks, and ties never favour a rank."""

from typing import NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.bandits.bandit import Bandit
from jaxbandit.randomness.round_sums import HostArray


def starts_of(lengths: HostArray) -> HostArray:
    """Where each stretch begins, if they are laid end to end."""
    return np.cumsum(lengths, dtype=lengths.dtype) - lengths


class Levels(NamedTuple):
    """The distinct means, highest first, and how many arms have each."""

    means: HostArray
    counts: HostArray
    probabilities: HostArray | None = None
    """Of finite arms, for which each run is a level of its own."""

    @classmethod
    def of(cls, bandit: Bandit) -> Self:
        order = bandit.ranked_runs()
        means = bandit.levels[order]
        if bandit.probabilities is not None:
            return cls(means, bandit.counts[order], bandit.probabilities[order])
        starts = np.flatnonzero(np.concatenate([[True], means[1:] != means[:-1]]))
        return cls(means[starts], np.add.reduceat(bandit.counts[order], starts))


class Ranking(NamedTuple):
    """The way back from a rank to the arm's place in the list."""

    first_ranks: HostArray
    """Of each run of equal neighbours, in order of rank."""
    first_arms: HostArray
    good_arms: HostArray
    """The ranks below this are within ε of the best."""

    @classmethod
    def of(cls, bandit: Bandit, epsilon: float) -> Self:
        order = bandit.ranked_runs()
        # With millions of runs, these two arrays are a large part of the memory.
        counts = bandit.counts.astype(np.int32 if len(order) > 2**16 and bandit.arms < 2**31 else np.int64)
        good_arms = np.asarray(bandit.good_arms(epsilon), np.int64)
        return cls(starts_of(counts[order]), starts_of(counts)[order], good_arms)

    def padded(self, runs: int) -> Self:
        """With runs that no rank reaches, to make so many."""
        extra = (0, runs - len(self.first_ranks))
        first_ranks = np.pad(self.first_ranks, extra, constant_values=np.iinfo(self.first_ranks.dtype).max)
        return self._replace(first_ranks=first_ranks, first_arms=np.pad(self.first_arms, extra))

    def arm(self, rank: Array) -> Array:
        run = jnp.searchsorted(self.first_ranks, rank.astype(self.first_ranks.dtype), side="right") - 1
        return self.first_arms[run] + rank - self.first_ranks[run]
