"""The difference between two algorithms' costs, and between their errors, on the same trials."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from jaxbandit.stats.intervals import clopper_pearson, confidence_sequence
from jaxbandit.stats.tally import Tally

_FEWEST_UNEQUAL = 30


class Difference(NamedTuple):
    """The fields are the keys that `compare` adds to those of `run`."""

    pulls_difference: float
    difference_interval: tuple[float, float] | None
    pulls_correlation: float | None
    error_difference: float
    error_difference_interval: tuple[float, float]


class Outcomes(NamedTuple):
    """Of some trials of one algorithm."""

    costs: NDArray[np.float64]
    wrong: NDArray[np.bool_]
    censored: NDArray[np.bool_]


@dataclass
class Pairs:
    """Sums of the differences, measured from the first of them so that their variance keeps its digits."""

    trials: int = 0
    origin: float = 0.0
    total: float = 0.0
    squares: float = 0.0
    unequal: int = 0
    """How many of the differences are not 0."""

    def add(self, differences: NDArray[Any]) -> None:
        self.origin = self.origin if self.trials else float(differences[0])
        shifted = differences - self.origin
        self.trials += len(shifted)
        self.unequal += int(np.count_nonzero(differences))
        self.total += float(shifted.sum())
        self.squares += float(np.square(shifted).sum())

    @property
    def variance(self) -> float:
        """Of the mean difference."""
        return max(self.squares - self.total**2 / self.trials, 0) / (self.trials * (self.trials - 1))

    @property
    def rests_on_few(self) -> bool:
        """Whether so few trials differ that their spread says little of the true one."""
        return self.unequal < min(_FEWEST_UNEQUAL, self.trials / 2)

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
class Disagreements:
    """The trials on which just one of two algorithms errs."""

    ours: int = 0
    first: int = 0

    def add(self, ours: NDArray[np.bool_], first: NDArray[np.bool_]) -> None:
        self.ours += int(np.count_nonzero(ours & ~first))
        self.first += int(np.count_nonzero(first & ~ours))

    def interval(self, trials: int, risk: float, anytime: bool) -> tuple[float, float]:
        """For our error rate less the first's. It is rigorous, and each end misses with a chance of at most risk/2.

        That difference is q·(2θ − 1), where q is the chance of a disagreement and θ the chance that one is our error.
        Their counts are binomial, and each gets half of the risk.
        """
        total = self.ours + self.first
        if anytime:
            # A sequence can spend all of its risk on one side.
            rates = confidence_sequence(total, trials, risk / 4, focus=1e-3)
            shares = confidence_sequence(self.ours, total, risk / 4, focus=1)
        else:
            rates = clopper_pearson(total, trials, risk / 2)
            shares = clopper_pearson(self.ours, total, risk / 2)
        corners = [rate * (2 * share - 1) for rate in rates for share in shares]
        return min(corners), max(corners)


@dataclass
class PairedTally:
    pulls: Pairs = field(default_factory=Pairs)
    at_best: Disagreements = field(default_factory=Disagreements)
    at_worst: Disagreements = field(default_factory=Disagreements)
    """A censored trial might have gone either way. At worst ours were all wrong, and the first's all right."""

    def add(self, ours: Outcomes, first: Outcomes) -> None:
        self.pulls.add(ours.costs - first.costs)
        self.at_best.add(ours.wrong, first.wrong | first.censored)
        self.at_worst.add(ours.wrong | ours.censored, first.wrong)

    def difference(self, ours: Tally, first: Tally, risk: float, anytime: bool, is_twin: bool = False) -> Difference:
        """`anytime` is for a run that was cut short. A twin is known to be the first algorithm again."""
        is_fixed = is_twin or not (ours.pulls_standard_error or first.pulls_standard_error)
        pulls = (ours.pulls - first.pulls) / ours.trials
        low = self.at_best.interval(ours.trials, risk, anytime)[0]
        high = self.at_worst.interval(ours.trials, risk, anytime)[1]
        return Difference(
            pulls_difference=pulls,
            difference_interval=None if self.pulls.rests_on_few and not is_fixed else self.pulls.around(pulls, risk),
            pulls_correlation=self.pulls.correlation(ours.pulls_standard_error, first.pulls_standard_error),
            error_difference=(ours.errors - first.errors) / ours.trials,
            error_difference_interval=(low, high),
        )
