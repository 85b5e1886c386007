"""Fits a mixture to weighted errors. That brings it closer to the law of the trials given that they err, which is the
proposal of zero variance (the cross-entropy method).

Each mean that is fitted to noise adds to the variance of the weights. So similar arms and the phases pool their
rewards, and a mean moves only as far as the evidence for it goes.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from jaxbandit.engines.importance.rules.mixture import Mixture, Samples
from jaxbandit.engines.importance.rules.pools import Pools
from jaxbandit.problem.families import Family
from jaxbandit.problem.families.family import Floats
from jaxbandit.theory.tilting import can_tilt

_ITERATIONS = 5
# How near two arms must be to pool their rewards, and their wins, in standard errors of one trial's means.
_POOLING_WIDTHS, _WINS_POOLING_WIDTH = (0.2, 2.0), 0.1
# A mean at an end of the range would never give the other reward, so it keeps this many pulls of the true one.
_PRIOR_PULLS = 0.1
_TINY = 1e-30
# Each batch of trials makes totals for every component and arm, which would be most of the work for fewer.
_FEWEST_AT_ONCE = 16


class _Evidence(NamedTuple):
    """Weighted totals, each [components, phases, arms]."""

    counts: Floats
    sums: Floats
    noise: Floats
    """The counts under the squared weights: the variance of `sums` on the even scale."""
    trials: Floats
    """[components, arms]."""

    @classmethod
    def of(cls, owed: Floats, samples: Samples) -> "_Evidence":
        """`owed` is [trials, arms, components]."""
        by_arm = owed.transpose(1, 2, 0)
        pairs = (by_arm, samples.counts), (by_arm, samples.sums), (by_arm**2, samples.counts)
        counts, sums, noise = ((weights @ column.transpose(2, 0, 1)).transpose(1, 2, 0) for weights, column in pairs)
        return cls(counts, sums, noise, owed.sum(axis=0).T)

    @property
    def pulls(self) -> Floats:
        """[components, arms]: in one trial."""
        return np.maximum(self.counts.sum(axis=1) / (self.trials + _TINY), 1)


class _Roles(NamedTuple):
    """What some trials say of each component."""

    raised: _Evidence
    losing: _Evidence
    wins: Floats
    """[components, arms]."""

    @classmethod
    def of(cls, samples: Samples, weights: Floats, as_winner: Floats, as_rival: Floats | None) -> "_Roles":
        """From the chances of `Mixture.origins`."""
        as_winner = as_winner * weights[:, None, None]
        raised = as_winner if as_rival is None else as_winner + as_rival * weights[:, None, None]
        losing = np.maximum(as_winner.sum(axis=1, keepdims=True) - raised, 0)
        return cls(_Evidence.of(raised, samples), _Evidence.of(losing, samples), as_winner.sum(axis=0).T)

    @classmethod
    def under(cls, mixture: Mixture, samples: Samples, weights: Floats) -> "_Roles":
        def of_batch(rows: slice) -> "_Roles":
            return cls.of(samples.of(rows), weights[rows], *mixture.origins(samples.of(rows)))

        return reduce(partial(jax.tree.map, np.add), map(of_batch, mixture.batches(len(weights), _FEWEST_AT_ONCE)))


@dataclass(frozen=True)
class Fitter:
    family: Family
    truth: Floats
    good: NDArray[np.bool_]

    def fit(self, drawn: Mixture, samples: Samples, weights: Floats, size: int) -> Mixture:
        """Expectation-maximisation, from a component for each of `size` samples that are picked evenly by weight."""
        picked = np.searchsorted(np.cumsum(weights), (np.arange(size) + 0.5) / size * weights.sum())
        seeds = samples.of(picked)
        mixture = self._maximise(_Roles.of(seeds, np.full(size, 1 / size), *_own_origins(drawn, seeds)))
        for _ in range(_ITERATIONS):
            mixture = self._maximise(_Roles.under(mixture, samples, weights))
        # The variance is least when a rare way to err gets more than its share of the trials.
        shares = mixture.shares / np.sqrt(mixture.shares.sum(axis=1, keepdims=True))
        return replace(mixture, shares=shares / shares.sum())

    def _maximise(self, roles: _Roles) -> Mixture:
        winning, losing = roles.raised, roles.losing
        truth = np.broadcast_to(self.truth, losing.counts.shape)
        wins, pulls, total = (each.reshape(len(truth), -1).sum(axis=1) for each in (winning.trials, *winning[:2]))
        level = np.maximum(truth, (total / (pulls + _TINY))[:, None, None])
        winners_pulls = np.broadcast_to(np.maximum(pulls / (wins + _TINY), 1)[:, None], winning.trials.shape)

        nearness = self._pools.nearness(winners_pulls, _WINS_POOLING_WIDTH)
        shares, rivals, losers = (
            self._pools.spread(trials, nearness)
            for trials in (roles.wins, np.maximum(winning.trials - roles.wins, 0), losing.trials)
        )
        shares = np.where(self.good, 0, shares + (0.02 * shares.sum(axis=1, keepdims=True) + 1e-9) / len(self.truth))
        rival_chances = np.where(self.good, 0, rivals / (rivals + losers + _TINY))
        means = self._moved(truth, losing, losing.pulls), self._moved(level, winning, winners_pulls)
        return Mixture(self.family, self.truth, *means, shares / shares.sum(), rival_chances)

    def _moved(self, means: Floats, evidence: _Evidence, pulls: Floats) -> Floats:
        """Towards the evidence: first in all phases alike, then in each by itself."""
        to_even, from_even = self.family.geometry.to_even, self.family.geometry.from_even
        nearnesses = [self._pools.nearness(pulls, width) for width in _POOLING_WIDTHS]
        for together in (True, False)[: means.shape[1]]:
            for nearness in nearnesses:
                columns = map(
                    self._pools.totals, (evidence.counts, evidence.sums, evidence.counts * means, evidence.noise)
                )
                *totals, noise = (column.sum(axis=1, keepdims=True) if together else column for column in columns)
                counts, seen, expected = (column @ nearness for column in totals)
                seen, expected = (to_even(self._within_range(each / (counts + _TINY))) for each in (seen, expected))
                step, variance = seen - expected, noise @ nearness**2 / (counts + _TINY) ** 2
                # About the largest squared step that noise alone gives among so many means.
                chance = variance * (1 + 1.3 * np.log(step.shape[1] * len(self.truth)))
                trust = 1 - (chance / np.maximum(step**2, chance + _TINY)) ** 2
                means = from_even(to_even(means) + np.where(counts > 1e-12, trust * step, 0)[..., self._pools.group])
        if self.family.is_discrete:
            kept = (_PRIOR_PULLS / (pulls + _PRIOR_PULLS))[:, None]
            means = np.clip(means, kept * self.truth, (1 - kept) * self.family.highest + kept * self.truth)
        return np.where(can_tilt(self.family, self.truth), means, self.truth)

    def _within_range(self, means: Floats) -> Floats:
        return np.clip(means, self.family.lowest + _TINY, self.family.highest)

    @cached_property
    def _pools(self) -> Pools:
        return Pools.of(self.family.geometry.to_even(self.truth), self.good + 2 * can_tilt(self.family, self.truth))


def _own_origins(drawn: Mixture, seeds: Samples) -> tuple[Floats, Floats | None]:
    """As `Mixture.origins`, with a component for each seed, which raises the arms that `drawn` likely did."""
    as_winner, as_rival = drawn.origins(seeds)
    own = np.eye(len(as_winner))[:, None]
    winners = as_winner.sum(axis=2, keepdims=True) * own
    return winners, None if as_rival is None else as_rival.sum(axis=2, keepdims=True) * own
