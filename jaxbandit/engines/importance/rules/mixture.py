"""Mixtures of bandits to draw rare errors from, and their likelihood ratios."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from jaxbandit.problem.families import Family
from jaxbandit.problem.families.family import Floats
from jaxbandit.theory.tilting import log_ratio_coefficients

_TERMS_AT_ONCE = 2**17
# Anything smaller is lost in a sum with 1, and is slow to exponentiate.
_NEGLIGIBLE_LOG = -60.0


class Samples(NamedTuple):
    """The tilted rewards of some trials. Each is [trials, phases, arms]."""

    counts: Floats
    sums: Floats

    @classmethod
    def joined(cls, parts: Sequence["Samples"]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def of(self, trials: Any) -> "Samples":
        return Samples(self.counts[trials], self.sums[trials])

    def totals(self) -> tuple[Floats, Floats]:
        return self.counts.sum(axis=1), self.sums.sum(axis=1)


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

    def log_ratio(self, samples: Samples) -> Floats:
        """[trials]: the log of the mixture's likelihood over the true one."""
        ratios, rows = np.empty(len(samples.counts)), max(1, _TERMS_AT_ONCE // self.shares.size)
        for start in range(0, len(ratios), rows):
            largest, terms, _ = self._terms(samples.of(slice(start, start + rows)))
            ratios[start : start + rows] = largest + np.log(terms.reshape(len(terms), -1).sum(axis=1))
        return ratios

    def origins(self, samples: Samples) -> tuple[Floats, Floats]:
        """Given each trial's rewards, the chance that it came from a component with an arm as its winner, and with
        that arm as a rival. Both are [trials, arms, components]."""
        _, wins, rivalry = self._terms(samples)
        wins /= wins.sum(axis=(1, 2), keepdims=True)
        return wins, np.maximum(wins.sum(axis=1, keepdims=True) - wins, 0) * rivalry

    def _terms(self, samples: Samples) -> tuple[Floats, Floats, Floats | float]:
        """The log of each trial's largest term; all its terms over that one; and the chance that an arm which is
        not the winner is a rival.

        `einsum` keeps each trial's rounding independent of the other trials, which a matrix product would not.
        """
        losing, winning, log_shares, log_rival, log_loser = self._coefficients
        statistics = np.concatenate([samples.sums - samples.counts * self.truth, samples.counts], axis=1)
        statistics = np.ascontiguousarray(statistics)
        terms = np.einsum("tsa,sac->tac", statistics, winning)
        common = np.einsum("tsa,sac->tc", statistics, losing)
        rivalry: Floats | float = 0.0
        if self.rival_chances.any():
            as_rival = terms + log_rival
            high = np.maximum(as_rival, log_loser)
            rivalry = _exp(as_rival - high)
            either = rivalry + _exp(log_loser - high)
            rivalry, log_either = rivalry / either, high + np.log(either)
            terms -= log_either
            common += log_either.sum(axis=1)
        terms += common[:, None]
        terms += log_shares
        largest = terms.max(axis=(1, 2))
        terms -= largest[:, None, None]
        return largest, _exp(terms), rivalry

    @cached_property
    def _coefficients(self) -> tuple[Floats, ...]:
        """Of every arm as a loser, what being raised adds to that, and the logs of the chances: components last."""
        losing, winning = (
            np.concatenate(log_ratio_coefficients(self.family, self.truth, table), axis=1)
            for table in (self.means, self.raised_means)
        )
        with np.errstate(divide="ignore"):
            logs = np.log(self.shares), np.log(self.rival_chances), np.log1p(-self.rival_chances)
        return tuple(np.ascontiguousarray(np.moveaxis(part, 0, -1)) for part in (losing, winning - losing, *logs))


def _exp(logs: Floats) -> Floats:
    """In place."""
    return np.exp(np.maximum(logs, _NEGLIGIBLE_LOG, out=logs), out=logs)
