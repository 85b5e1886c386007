"""The tuner's model of one round: the risk of error, and the law of each arm's score given that the trial errs."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special

from jaxbandit.engines.importance.schedules.cells import TINY, Cells, halves
from jaxbandit.engines.importance.schedules.crowd import Bands, Split
from jaxbandit.engines.importance.schedules.states import States
from jaxbandit.randomness.round_sums import HostArray


class Risks(NamedTuple):
    """Chances that the trial errs with this round's cut-off in each cell.

    The first axis has a round that spares the good arms, and one that drops some.
    """

    cutoffs: HostArray
    """Shape [2, cells]."""
    last: HostArray
    """Given that one arm of each kind is in that cell, and with it as the last one kept. Shape [2, kinds, cells]."""
    ahead: HostArray
    """Given that such an arm has any score above the cut-off."""
    behind: HostArray
    """Given that it has any score below."""

    @property
    def by_cell(self) -> HostArray:
        """Given the cell of one arm of each kind, wherever the cut-off is."""
        return self.last + halves(self.ahead)[0] + halves(self.behind)[1]


class RoundModel:
    """The kinds of arm are the tracked levels and then the crowd's bands."""

    def __init__(self, cells: Cells, states: States, good_levels: int, bands: Bands, keep: int) -> None:
        self.states, self.good_levels, self.bands, self.keep = states, good_levels, bands, keep
        self.masses, self.under, self.over = cells.inside, cells.under_middle, cells.over_middle
        self.log_under, self.log_over = _log_complements(self.under[: states.tracked], self.over[: states.tracked])
        crowd = Cells(*(part[states.tracked :] for part in cells))
        self.split = cache(lambda arms, kept: Split.of(crowd, bands.counts(arms), kept))

    def risks(self, present: HostArray, arms: int, later: HostArray) -> Risks:
        """For `arms` arms with these tracked ones, where `later` is each state's risk after the round.

        A set of arms is kept, with its last at some score, if one of them is there, the others of them are above it
        and the rest are below. This sums that over the cells and the states that can follow.
        """
        states = self.states
        crowd = int(np.clip(arms - present.sum(), 0, self.bands.sizes.sum()))
        places, sizes = min(self.keep, int(present.sum()) + crowd), states.counts.sum(axis=1)
        possible = (states.counts <= present).all(axis=1) & (sizes <= places) & (sizes + crowd >= places)
        safe, later = states.counts[possible], later[possible]
        if not later.any() or (states.are_complete and later.min() == later.max()):
            risk, nothing = np.array([[later.max(initial=0)], [0]]), np.zeros((2, *self.masses.shape))
            return Risks(risk * self.masses[0], risk[..., None] + nothing, nothing, nothing)

        # These have shape [following states, kinds, cells], or that without the kinds.
        splits = [self.split(crowd, places - size) for size in sizes[possible].tolist()]
        log_chance, kept, dropped = map(np.array, zip(*splits, strict=True))
        kept, dropped = (
            np.concatenate([np.repeat(own[..., None], rest.shape[2], axis=2), rest], axis=1)
            for own, rest in ((safe, kept), (present - safe, dropped))
        )
        choices = np.log(special.binom(present, safe)).sum(axis=1, keepdims=True)
        chance = np.exp(log_chance + choices + safe @ self.log_over + (present - safe) @ self.log_under)
        hazards = self.masses / self.over
        last = (kept * hazards).sum(axis=1)
        if states.are_complete:  # Otherwise the sum's small errors would build up over the rounds.
            chance /= max((chance * last).sum(), TINY)

        falls = (safe < present)[:, : self.good_levels].any(axis=1, keepdims=True)
        errs = np.array([~falls, falls]) * chance * later[:, None]
        counts = np.maximum(np.concatenate([present, self.bands.counts(crowd)]), 1)[:, None]
        another_last = np.maximum(last[:, None] - np.minimum(kept, 1) * hazards, 0)
        parts = (kept, self.over), (kept * another_last, self.over), (dropped * last[:, None], self.under)
        as_last, ahead, behind = (np.einsum("wsc,skc->wkc", errs, part / counts) / side for part, side in parts)
        return Risks((errs * last).sum(axis=1), as_last, ahead, behind)


def _log_complements(p: HostArray, q: HostArray) -> tuple[HostArray, HostArray]:
    """log p and log q for p + q = 1, each precise near 0."""
    small = np.minimum(p, q)
    return np.where(p < q, np.log(small), np.log1p(-small)), np.where(p < q, np.log1p(-small), np.log(small))
