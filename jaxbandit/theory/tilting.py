"""Likelihood ratios between bandits of one family, on the host."""

import numpy as np
from numpy.typing import NDArray

from jaxbandit.problem.families import Family
from jaxbandit.problem.families.family import Floats


def can_tilt(family: Family, means: Floats) -> NDArray[np.bool_]:
    """An arm at an end of the range always pays the same, so any other reward would have weight 0."""
    return (means > family.lowest) & (means < family.highest)


def log_ratio_coefficients(family: Family, truth: Floats, tilted: Floats) -> tuple[Floats, Floats]:
    """(a, b), shaped like `tilted` [..., arms]. For n rewards of an arm that add up to s, the log of their likelihood
    under its tilted mean over that under its true one is a·(s − n·truth) + b·n."""
    natural, kl, *_ = family.geometry
    free = can_tilt(family, truth)
    slopes, drifts = np.zeros((2, *tilted.shape))
    slopes[..., free] = natural(tilted[..., free]) - natural(truth[free])
    drifts[..., free] = -kl(truth[free], tilted[..., free])
    return slopes, drifts
