"""The tuner's model of the crowd, the bad arms that no state counts: a few bands of alike, independent arms."""

from typing import NamedTuple, Self

import numpy as np
from scipy import special

from jaxbandit.engines.importance.schedules.cells import Cells
from jaxbandit.randomness.round_scores import deviance
from jaxbandit.randomness.round_sums import HostArray

_BISECTIONS = 44


class Bands(NamedTuple):
    """From the best arms to the worst."""

    sizes: HostArray
    shares: HostArray
    """Of each level in each band, shape [bands, levels]."""

    @classmethod
    def of(cls, expected: HostArray, everyone: HostArray, band_of_level: HostArray) -> Self:
        """A band has a place for every arm of its levels, and worse arms fill the places of those likely to be gone.

        So the number of its own arms is fixed where none can have been dropped, and about binomial elsewhere.
        """
        left, sizes = expected, []
        shares: list[HostArray] = []
        for band in range(int(band_of_level[-1]) + 1):
            own, worse = np.where(band_of_level == band, left, 0), np.where(band_of_level > band, left, 0)
            size = everyone[band_of_level == band].sum()
            filler = worse * np.clip((size - own.sum()) / max(worse.sum(), 1e-9), 0, 1)
            members, left = own + filler, worse - filler
            sizes.append(size)
            shares.append(members / members.sum() if members.sum() > 1e-9 else shares[-1])
        return cls(np.array(sizes), np.array(shares))

    def counts(self, arms: int) -> HostArray:
        """Of each band, in a crowd of so many."""
        return np.diff(np.minimum(np.cumsum(self.sizes), arms), prepend=0)


class Split(NamedTuple):
    """The event that a given number of the crowd lie over the middle of each cell."""

    log_chance: HostArray
    kept: HostArray
    """How many of each band then lie over it on average, shape [bands, cells]."""
    dropped: HostArray

    @classmethod
    def of(cls, cells: Cells, counts: HostArray, number: int) -> Self:
        """The saddle-point approximation to a sum of binomials."""
        arms, under, over = counts.sum(), cells.under_middle, cells.over_middle
        if 0 < number < arms and np.count_nonzero(counts) > 1:
            log_odds = _tilted_to(number, counts, np.log(over) - np.log(under))
            kept, dropped = counts[:, None] * special.expit([log_odds, -log_odds])
        else:
            kept, dropped = (counts[:, None] / max(arms, 1) * np.full_like(over, n) for n in (number, arms - number))
        usual_kept, usual_dropped = counts[:, None] * over, counts[:, None] * under
        excess = np.where(over < under, kept - usual_kept, usual_dropped - dropped)
        cost = (deviance(kept, usual_kept, excess) + deviance(dropped, usual_dropped, -excess)).sum(axis=0)
        variance = (kept * dropped / np.maximum(counts, 1)[:, None]).sum(axis=0)
        return cls(-cost - np.log1p(2 * np.pi * variance) / 2, kept, dropped)


def usual_survival(cells: Cells, counts: HostArray, keep: int) -> HostArray:
    """Each level's chance to lie over the score that `keep` of these arms pass on average."""
    cell = min(np.count_nonzero(counts @ cells.above > keep), cells.above.shape[1] - 1)
    above, inside = cells.above[:, cell], cells.inside[:, cell]
    return above + inside * np.clip((keep - counts @ above) / max(counts @ inside, 1e-9), 0, 1)


def _tilted_to(number: int, counts: HostArray, log_odds: HostArray) -> HostArray:
    """The log-odds of each band, all shifted alike in each cell until `number` arms lie over it on average."""
    if 2 * number > counts.sum():
        return -_tilted_to(counts.sum() - number, counts, -log_odds)
    pooled = np.log(number / (counts.sum() - number))
    low, high = pooled - log_odds.max(axis=0), pooled - log_odds.min(axis=0)
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        # The margin settles on a shift of 0 where a whole range of shifts gives the number, up to rounding.
        short = counts @ special.expit(log_odds + middle) < number * (1 - 1e-14 * np.sign(middle))
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    return log_odds + (low + high) / 2
