"""A round's scores cut into fine cells, on the host. Cells lie close together wherever the cut-off can be."""

import math
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from jaxbandit.randomness.round_scores import Scores
from jaxbandit.randomness.round_sums import HostArray

TINY = 1e-300
# In standard deviations of a cut-off, out to a chance of about TINY.
_DEVIATES = np.arange(-37, 37.1, 0.2)


class Edges(NamedTuple):
    """Rising cuts in the order of the arms, which is by score and then by lot."""

    scores: HostArray
    lots: HostArray
    """The log-odds that an arm with that very score lies under the edge."""

    @property
    def shares(self) -> HostArray:
        """Of the arms with that very score, under the edge and over it."""
        return special.expit([self.lots, -self.lots])


class Pool(NamedTuple):
    """Arms whose order can set the cut-off."""

    counts: HostArray
    """Of each level."""
    marks: HostArray
    """Where the cut-off can be, as the log-odds that one of these arms lies under it."""


class Cells(NamedTuple):
    """Chances of shape [kinds of arm, cells]."""

    below: HostArray
    inside: HostArray
    above: HostArray

    @classmethod
    def of(cls, scores: Scores, edges: Edges) -> Self:
        under, over = edges.shares
        points, places = np.unique([edges.scores, edges.scores + (under > 0)], return_inverse=True)
        tails = scores.tails(points)
        at, after = (tails[..., place] for place in places.reshape(2, -1))
        tied = _mass_between(at, after)
        nothing = np.broadcast_to(np.array([0.0, 1.0])[:, None, None], (2, len(tied), 1))
        tails = np.concatenate([nothing, [at[0] + under * tied, after[1] + over * tied], 1 - nothing], axis=2)
        return cls(tails[0, :, :-1], _mass_between(tails[..., :-1], tails[..., 1:]), tails[1, :, 1:])

    @property
    def under_middle(self) -> HostArray:
        return np.maximum(self.below + self.inside / 2, TINY)

    @property
    def over_middle(self) -> HostArray:
        return np.maximum(self.above + self.inside / 2, TINY)

    def within(self, starts: HostArray) -> tuple[HostArray, HostArray]:
        """The mass under each cell's middle and over it, within the runs of cells that have these starts."""
        run = np.searchsorted(starts, np.arange(self.inside.shape[1]), side="right") - 1
        lows, highs = np.array([self.below, self.above + self.inside]), np.array([self.below + self.inside, self.above])
        first, last = starts[run], np.append(starts[1:], len(run))[run] - 1
        half = self.inside / 2
        return _mass_between(lows[..., first], lows) + half, _mass_between(highs, highs[..., last]) + half

    def mixed(self, shares: HostArray) -> "Cells":
        """With a new kind for each row of `shares`."""
        return Cells(*(shares @ part for part in self))


def cell_edges(scores: Scores, levels: list[int], pools: Iterable[Pool]) -> Edges:
    """Edges that follow the laws of these levels, and of each pool's cut-off."""
    knots = scores.knots(levels)
    tails = scores.tails(knots)
    found = [Edges(knots, np.full(len(knots), -np.inf)), *(_locate(scores, knots, tails, pool) for pool in pools)]
    points, lots = (np.concatenate(part) for part in zip(*found, strict=True))
    order = np.lexsort([lots, points])
    points, lots = points[order], lots[order]
    new = np.append(True, (points[1:] != points[:-1]) | (lots[1:] != lots[:-1]))
    # The first knot and the last have no arms beyond them that matter.
    return Edges(points[new][1:-1], lots[new][1:-1])


def cutoff_marks(kept: float, dropped: float, narrowing: float = 1) -> HostArray:
    """Marks for the cut-off between so many equal arms, whose log-odds are those of a beta variable."""
    kept, dropped = max(kept, 1), max(dropped, 1)
    fewer, arms = min(kept, dropped), kept + dropped
    side = np.geomspace(0.01 / math.sqrt(fewer), min(700, 700 / math.sqrt(fewer)), 100)
    offsets = np.concatenate([-side[::-1], side])
    drop = arms * np.log1p(fewer / arms * np.expm1(offsets)) - fewer * offsets
    marks = np.interp(_DEVIATES, np.sign(offsets) * np.sqrt(2 * drop), offsets) * narrowing
    return math.log(dropped / kept) + (marks if dropped <= kept else -marks[::-1])


def halves(mass: HostArray) -> tuple[HostArray, HostArray]:
    """How much of `mass` lies under the middle of each cell, and how much over it."""
    return np.cumsum(mass, axis=-1) - mass / 2, np.cumsum(mass[..., ::-1], axis=-1)[..., ::-1] - mass / 2


def _mass_between(low: HostArray, high: HostArray) -> HostArray:
    """From the pair of tails at each end, by whichever side is precise."""
    return np.maximum(np.where(high[0] < low[1], high[0] - low[0], low[1] - high[1]), 0)


def _log_odds(tails: HostArray) -> HostArray:
    under, over = np.log(np.maximum(tails, TINY))
    return under - over


def _locate(scores: Scores, knots: HostArray, tails: HostArray, pool: Pool) -> Edges:
    """The edge at each mark, by bisection, unless the knots there are as close together as the marks."""
    shares = pool.counts / pool.counts.sum()

    def pooled(points: HostArray) -> HostArray:
        distinct, places = np.unique(points, return_inverse=True)
        return (shares @ scores.tails(distinct))[:, places]

    slots: HostArray = np.searchsorted(np.maximum.accumulate(_log_odds(shares @ tails)), pool.marks)
    needed = (slots > 0) & (slots < len(knots)) & (np.bincount(slots)[slots] > 2)
    marks, low, high = pool.marks[needed], knots[slots[needed] - 1], knots[slots[needed]]
    while (high - low > 1).any():
        middle = low + (high - low) // 2
        under = _log_odds(pooled(middle)) < marks
        low, high = np.where(under, middle, low), np.where(under, high, middle)
    if not scores.can_tie:
        return Edges(low, np.full(len(low), -np.inf))
    at_marks = special.expit([marks, -marks])
    lots = _log_odds(np.array([_mass_between(pooled(low), at_marks), _mass_between(at_marks, pooled(high))]))
    return Edges(low, lots)
