"""The difference between two algorithms' costs, and between their errors, on the same trials."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from jaxbandit.stats.tally import Tally


class Difference(NamedTuple):
    """The fields are the keys that `compare` adds to those of `run`."""

    pulls_difference: float
    difference_interval: tuple[float, float] | None
    pulls_correlation: float | None
    error_difference: float
    error_difference_interval: tuple[float, float] | None


@dataclass
class Pairs:
    """Sums of the differences, measured from the first of them so that their variance keeps its digits."""

    trials: int = 0
    origin: float = 0.0
    total: float = 0.0
    squares: float = 0.0

    def add(self, differences: NDArray[Any]) -> None:
        self.origin = self.origin if self.trials else float(differences[0])
        shifted = differences - self.origin
        self.trials += len(shifted)
        self.total += float(shifted.sum())
        self.squares += float(np.square(shifted).sum())

    @property
    def variance(self) -> float:
        """Of the mean difference."""
        return max(self.squares - self.total**2 / self.trials, 0) / (self.trials * (self.trials - 1))

    def around(self, mean: float, risk: float) -> tuple[float, float] | None:
        """Student's interval, which rests on the central limit theorem."""
        if self.trials < 2:
            return None
        reach = -float(stdtrit(self.trials - 1, risk / 2)) * math.sqrt(self.variance)
        return mean - reach, mean + reach

    def correlation(self, error: float | None, other_error: float | None) -> float | None:
        """From the standard errors of the two means."""
        if not (error and other_error):
            return None
        return min(max((error**2 + other_error**2 - self.variance) / (2 * error * other_error), -1.0), 1.0)


@dataclass
class PairedTally:
    pulls: Pairs = field(default_factory=Pairs)
    errors: Pairs = field(default_factory=Pairs)

    def difference(self, ours: Tally, first: Tally, risk: float) -> Difference:
        pulls, errors = (ours.pulls - first.pulls) / ours.trials, (ours.errors - first.errors) / ours.trials
        correlation = self.pulls.correlation(ours.pulls_standard_error, first.pulls_standard_error)
        return Difference(pulls, self.pulls.around(pulls, risk), correlation, errors, self.errors.around(errors, risk))
