"""From the risk in each fine cell to the cells and the factors of a tilt."""

from collections.abc import Iterator

import numpy as np

from jaxbandit.engines.elimination.tilt import CELLS
from jaxbandit.engines.importance.schedules.cells import TINY, Cells
from jaxbandit.engines.importance.schedules.round import Risks
from jaxbandit.randomness.round_sums import HostArray

_LARGEST_FACTOR = 1e280
# As a share of the errors, and as a squared distance between the laws of all the arms of a kind.
_NEGLIGIBLE_SHARE, _NEGLIGIBLE_TILT = 1e-6, 1e-3


def relative_risks(masses: HostArray, risks: HostArray, counts: HostArray) -> HostArray:
    """Each kind's risks [..., kinds, cells] over their mean, or 1 where its `counts` arms need no tilt."""
    means = (masses * risks).sum(axis=-1, keepdims=True)
    relative = np.minimum(risks, means / TINY) / np.maximum(means, TINY)
    distance = counts[:, None] * (masses * (np.sqrt(relative) - 1) ** 2).sum(axis=-1, keepdims=True)
    return np.where((means > TINY) & (distance > _NEGLIGIBLE_TILT), relative, 1)


def telling_starts(masses: HostArray, risks: HostArray, arms: HostArray) -> HostArray:
    """The fine cell at which each of up to `CELLS` cells starts. Few cells make a short descent.

    An edge tells if it bounds the scores that a row's `arms` have in errors, or if their risk changes across it there.
    """
    given_error = (masses * risks * arms[..., None]).reshape(arms.size, -1)
    risks, arms = risks.reshape(arms.size, -1), arms.ravel()
    under, over = np.cumsum(given_error, axis=1), np.cumsum(given_error[:, ::-1], axis=1)[:, ::-1]
    within = np.minimum(under, over) > _NEGLIGIBLE_SHARE
    tolerance = 1e-4 / np.sqrt(np.maximum(arms, 1))[:, None]
    changes = np.abs(np.diff(risks)) > tolerance * risks[:, 1:]
    inner, bounding = within[:, :-1] & within[:, 1:], within[:, :-1] != within[:, 1:]
    tilted = (risks != 1).any(axis=1, keepdims=True)
    edges = np.flatnonzero(((inner & changes) | (bounding & tilted)).any(axis=0)) + 1
    if len(edges) >= CELLS:
        # Both edges of a cell that holds many of the errors stay, as the risk can leap there.
        bulk = (given_error / np.maximum(arms, 1)[:, None] * (risks != 1)).max(axis=0)
        heavy = edges[np.argsort(-np.maximum(bulk[edges - 1], bulk[edges]), kind="stable")[: CELLS // 4]]
        edges = np.union1d(heavy, edges[np.linspace(0, len(edges) - 1, CELLS - 1 - len(heavy)).astype(np.int64)])
    return np.append(0, edges)


def sparing_factors(masses: HostArray, risks: HostArray, starts: HostArray) -> HostArray:
    """For the split at each edge, the mean risk in the cells above it over that in the cells below."""
    true, tilted = (np.add.reduceat(part, starts, axis=-1) for part in (masses, masses * risks))
    factors = np.ones_like(tilted)
    for low, edge in _merges(len(starts)):
        above, below = (_ratio(tilted[..., side], true[..., side]) for side in (edge, low))
        factors[..., edge] = _ratio(above, below)
        for part in (true, tilted):
            part[..., low] += part[..., edge]
    return factors


def dropping_factors(cells: Cells, risks: Risks, starts: HostArray) -> tuple[HostArray, HostArray]:
    """For each split: the factors given a cut-off just below its edge and just above, and the log-odds of above.

    `risks` are of dropping good arms, with a first axis for the state.
    """
    total = np.maximum(risks.cutoffs.sum(axis=-1, keepdims=True), TINY)
    last, ahead, behind = (np.minimum(part, total[..., None] / TINY) / total[..., None] for part in risks[1:])
    under, over = cells.within(starts)
    # Over each branch of the tree, `inner` is the chance that the cut-off and a given arm both lie in it.
    parts = cells.inside, last * cells.inside + ahead * over + behind * under, ahead, behind, risks.cutoffs / total
    mass, inner, ahead, behind, cutoffs = (np.add.reduceat(part, starts, axis=-1) for part in parts)
    factors, log_odds = np.ones((2, *inner.shape)), np.zeros_like(cutoffs)
    for low, edge in _merges(len(starts)):
        factors[0][..., edge] = _ratio(ahead[..., low] * mass[..., low], inner[..., low])
        factors[1][..., edge] = _ratio(inner[..., edge], behind[..., edge] * mass[..., edge])
        log_odds[..., edge] = np.log(_ratio(cutoffs[..., edge], cutoffs[..., low]))
        inner[..., low] += ahead[..., low] * mass[..., edge] + behind[..., edge] * mass[..., low]
        for part in (mass, inner, ahead, behind, cutoffs):
            part[..., low] += part[..., edge]
    return factors, log_odds


def _merges(cells: int) -> Iterator[tuple[HostArray, HostArray]]:
    """The descent's splits from the deepest up, a level at a time: each one's lowest cell, and its edge."""
    bounds, levels = np.array([0, cells]), []
    while (wide := np.diff(bounds) > 1).any():
        levels.append((bounds[:-1][wide], edges := ((bounds[:-1] + bounds[1:]) // 2)[wide]))
        bounds = np.union1d(bounds, edges)
    return reversed(levels)


def _ratio(top: HostArray, bottom: HostArray) -> HostArray:
    """1 where both are 0."""
    top, bottom = top + TINY, bottom + TINY
    return np.clip(top, bottom / _LARGEST_FACTOR, np.minimum(bottom, 1e20) * _LARGEST_FACTOR) / bottom
