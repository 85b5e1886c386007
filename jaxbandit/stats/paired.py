"""The difference between two algorithms' costs on the same trials."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from jaxbandit.stats.tally import Tally


class Difference(NamedTuple):
    """The fields are the keys that `compare` adds to those of `run`."""

    pulls_difference: float
    difference_interval: tuple[float, float] | None
    """Student's, which rests on the central limit theorem."""
    pulls_correlation: float | None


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

    def difference(self, ours: Tally, first: Tally, risk: float) -> Difference:
        mean, errors = (
            float(Fraction(ours.pulls - first.pulls, self.trials)),
            (ours.pulls_standard_error, first.pulls_standard_error),
        )
        if errors[0] is None or errors[1] is None:
            return Difference(mean, None, None)
        variance = max(self.squares - self.total**2 / self.trials, 0) / (self.trials * (self.trials - 1))
        reach = -float(stdtrit(self.trials - 1, risk / 2)) * math.sqrt(variance)
        product = 2 * errors[0] * errors[1]
        correlation = min(max((errors[0] ** 2 + errors[1] ** 2 - variance) / product, -1.0), 1.0) if product else None
        return Difference(mean, (mean - reach, mean + reach), correlation)
