"""Mixtures of bandits to draw rare errors from, and their likelihood ratios."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from jaxbandit.problem.families import Family
from jaxbandit.problem.families.family import Floats
from jaxbandit.theory.tilting import log_ratio_coefficients

_TERMS_AT_ONCE = 2**17
# Exponentials are most of the work. Even a million terms this far under the largest are lost in a weight's 16 bits.
_NEGLIGIBLE_LOG = -30.0


class Samples(NamedTuple):
    """The tilted rewards of some trials. Each is [trials, phases, arms]."""

    counts: Floats
    sums: Floats

    @classmethod
    def joined(cls, parts: Sequence["Samples"]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def of(self, trials: Any) -> "Samples":
        return Samples(self.counts[trials], self.sums[trials])

    def in_first(self, phases: int) -> "Samples":
        return Samples(self.counts[:, :phases], self.sums[:, :phases])

    def totals(self) -> tuple[Floats, Floats]:
        return self.counts.sum(axis=1), self.sums.sum(axis=1)


class _Coefficients(NamedTuple):
    """A mixture's tables in logs, with the components last."""

    losing: Floats
    """[2·phases, arms, components]: of an arm that is not raised."""
    raising: Floats
    """What being raised adds to that."""
    shares: Floats
    rival: Floats
    loser: Floats


@dataclass(frozen=True)
class Mixture:
    """A component raises one arm, its winner, and each other arm with some chance, as a rival. So it stands for a
    great many bandits, and yet their likelihood is one product and one sum over the arms."""

    family: Family
    truth: Floats
    """[arms]."""
    means: Floats
    """[components, phases, arms]: of the arms that are not raised."""
    raised_means: Floats
    """Likewise, of those that are."""
    shares: Floats
    """[components, winners], adding up to 1."""
    rival_chances: Floats
    """[components, arms]."""

    @classmethod
    def of_truth(cls, family: Family, truth: Floats, phases: int) -> Self:
        means = np.tile(truth, (1, phases, 1))
        return cls(family, truth, means, means, np.eye(1, len(truth)), np.zeros((1, len(truth))))

    @classmethod
    def blend(cls, *parts: tuple[float, "Mixture"]) -> Self:
        first = parts[0][1]
        means = np.concatenate([part.means for _, part in parts])
        raised_means = np.concatenate([part.raised_means for _, part in parts])
        shares = np.concatenate([share * part.shares for share, part in parts])
        rival_chances = np.concatenate([part.rival_chances for _, part in parts])
        return cls(first.family, first.truth, means, raised_means, shares, rival_chances)

    def padded(self, components: int) -> "Mixture":
        """With more components, which are never drawn."""
        spare = (0, components - len(self.shares))
        means, raised = (np.pad(each, [spare, (0, 0), (0, 0)], "edge") for each in (self.means, self.raised_means))
        shares, rival_chances = (np.pad(each, [spare, (0, 0)]) for each in (self.shares, self.rival_chances))
        return Mixture(self.family, self.truth, means, raised, shares, rival_chances)

    def in_phases(self, phases: int) -> "Mixture":
        """With more phases, which repeat the last."""
        places = np.minimum(np.arange(phases), self.means.shape[1] - 1)
        return replace(self, means=self.means[:, places], raised_means=self.raised_means[:, places])

    def batches(self, trials: int, fewest: int = 1) -> Iterator[slice]:
        """Of so few trials that their terms stay in the processor's cache, but of at least `fewest`."""
        rows = max(fewest, _TERMS_AT_ONCE // self.shares.size)
        return (slice(start, start + rows) for start in range(0, trials, rows))

    def log_ratio(self, samples: Samples) -> Floats:
        """[trials]: the log of the mixture's likelihood over the true one."""
        ratios = np.empty(len(samples.counts))
        for rows in self.batches(len(ratios)):
            statistics = self._statistics(samples.of(rows))
            # `einsum` keeps each trial's rounding independent of the other trials, which a matrix product would not.
            gains = np.einsum("tsa,sac->tac", statistics, self._coefficients.raising)
            common = np.einsum("tsa,sac->tc", statistics, self._coefficients.losing)
            largest, terms, _ = self._terms(gains, common)
            places = np.flatnonzero(terms > _NEGLIGIBLE_LOG)
            sums = np.bincount(places // self.shares.size, np.exp(terms.ravel()[places]), len(terms))
            ratios[rows] = largest + np.log(sums)
        return ratios

    def origins(self, samples: Samples) -> tuple[Floats, Floats | None]:
        """Given each trial's rewards, the chance that it came from a component with an arm as its winner, and with
        that arm as a rival if there are any. Both are [trials, arms, components]."""
        statistics = self._statistics(samples)
        gains = np.empty((len(statistics), *self.shares.T.shape))
        np.matmul(statistics.transpose(2, 0, 1), self._coefficients.raising.swapaxes(0, 1), out=gains.swapaxes(0, 1))
        _, terms, rivalry = self._terms(gains, np.tensordot(statistics, self._coefficients.losing))
        wins = _exp(terms)
        wins /= wins.sum(axis=(1, 2), keepdims=True)
        if rivalry is None:
            return wins, None
        return wins, np.maximum(wins.sum(axis=1, keepdims=True) - wins, 0) * rivalry

    def _statistics(self, samples: Samples) -> Floats:
        """[trials, 2·phases, arms], in which each log-likelihood ratio is linear."""
        statistics = np.concatenate([samples.sums - samples.counts * self.truth, samples.counts], axis=1)
        return np.ascontiguousarray(statistics)

    def _terms(self, gains: Floats, common: Floats) -> tuple[Floats, Floats, Floats | None]:
        """The log of each trial's largest term; the logs of all its terms over that one; and the chance that an arm
        which is not the winner is a rival.

        `common` [trials, components] is the log-likelihood ratio with no arm raised, and `gains` [trials, arms,
        components] is what raising each adds. Both are overwritten.
        """
        logs, terms, rivalry = self._coefficients, gains, None
        if self.rival_chances.any():
            as_rival = terms + logs.rival
            high = np.maximum(as_rival, logs.loser)
            lesser = _exp(np.minimum(as_rival, logs.loser) - high)
            rivalry = np.where(as_rival < logs.loser, lesser, 1) / (1 + lesser)
            log_either = high + np.log(1 + lesser)
            terms -= log_either
            common += log_either.sum(axis=1)
        terms += common[:, None]
        terms += logs.shares
        largest = terms.max(axis=(1, 2))
        terms -= largest[:, None, None]
        return largest, terms, rivalry

    @cached_property
    def _coefficients(self) -> _Coefficients:
        losing, winning = (
            np.concatenate(log_ratio_coefficients(self.family, self.truth, table), axis=1)
            for table in (self.means, self.raised_means)
        )
        with np.errstate(divide="ignore"):
            logs = np.log(self.shares), np.log(self.rival_chances), np.log1p(-self.rival_chances)
        parts = losing, winning - losing, *logs
        return _Coefficients(*(np.ascontiguousarray(np.moveaxis(part, 0, -1)) for part in parts))


def _exp(logs: Floats) -> Floats:
    """With 0 for what is negligible."""
    places, values = np.flatnonzero(logs > _NEGLIGIBLE_LOG), np.zeros(logs.shape)
    values.ravel()[places] = np.exp(logs.ravel()[places])
    return values
