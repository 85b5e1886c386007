"""A score's chance of being reached, by SciPy, must be the very uniform that it was drawn from."""

import jax
import numpy as np
import pytest
from scipy import stats

from jaxbandit.randomness.round_quantiles import BernoulliQuantiles, GaussianQuantiles

pytestmark = pytest.mark.usefixtures("x64")

TAILS = [2.0**-53, 2.0**-40, 2.0**-20, 2.0**-10, 0.03125, 0.25, 0.5 - 2.0**-53]
UNIFORMS = [*TAILS, *(1 - tail for tail in TAILS), *np.random.default_rng(0).random(20)]
CHANCES = [0, 1e-200, 1e-9, 1e-4, 0.01, 0.3, 0.5, 0.77, 0.999, 1 - 1e-9, 1]
MEANS, U = (grid.ravel() for grid in np.meshgrid(CHANCES, UNIFORMS))


@jax.jit
def scores_of(quantiles, pulls):
    return quantiles.scores(pulls, MEANS, U)


@pytest.mark.parametrize(
    ("by_series", "pulls"),
    [*((True, pulls) for pulls in (0, 1, 7, 185, 8000)), *((False, pulls) for pulls in (0, 1, 7, 8001, 2**30))],
)
def test_bernoulli_scores_invert_the_binomial(by_series, pulls):
    scores = np.asarray(scores_of(BernoulliQuantiles(by_series), np.int32(pulls)))
    successes = np.floor(scores)
    lots = 2 * (scores - successes)
    law = stats.binom(pulls, MEANS)
    mass = law.pmf(successes)
    assert (mass > 0).all()
    # Each tail is checked where it is the small one.
    tails = np.where(U < 0.5, law.sf(successes) + (1 - lots) * mass, law.cdf(successes - 1) + lots * mass)
    wanted = np.minimum(U, 1 - U)
    rounding = 2e-16 + 4 * np.spacing(scores) * mass
    assert (abs(tails - wanted) <= (1e-11 if pulls < 10**4 else 1e-7) * wanted + rounding).all()


@pytest.mark.parametrize("pulls", [0, 1, 400])
def test_gaussian_scores_invert_the_normal(pulls):
    law = stats.norm(MEANS, 3 / np.sqrt(pulls)) if pulls else stats.norm(0, 3)
    scores = scores_of(GaussianQuantiles(np.float64(3)), np.int32(pulls))
    np.testing.assert_allclose(scores, law.isf(U), rtol=0, atol=1e-9)


@pytest.mark.parametrize("quantiles", [BernoulliQuantiles(True), GaussianQuantiles(np.float64(3))])
@pytest.mark.parametrize("pulls", [0, 1, 185])
def test_the_host_inverts_the_scores(quantiles, pulls):
    scores = np.asarray(scores_of(quantiles, np.int32(pulls)))
    reach = quantiles.reach(pulls, MEANS)
    np.testing.assert_allclose([reach(score)[place] for place, score in enumerate(scores)], U, rtol=0, atol=1e-12)
    low, high = quantiles.span(pulls, MEANS)
    assert low < scores.min() <= scores.max() < high
