import jax
import numpy as np
import pytest
from scipy import stats

from jaxbandit.problem.families import Bernoulli, Exponential, Gaussian, Poisson
from jaxbandit.randomness import round_sums
from tests.randomness.goodness import assert_follows

pytestmark = pytest.mark.usefixtures("x64")

CHECKED = np.array([1, 0.9321, 0.5, 0.4999, 0.3, 0.0019, 0])
MANY = np.concatenate([CHECKED, np.linspace(0, 1, 5000)])


@pytest.mark.parametrize(
    ("family", "pulls", "means", "source", "law"),
    [
        (Bernoulli(), 185, CHECKED, round_sums.TabulatedBernoulli, stats.binom),
        (Bernoulli(), 2000, MANY, round_sums.GriddedBernoulli, stats.binom),
        (Bernoulli(), 5000, MANY, round_sums.BernoulliSums, stats.binom),
        (Gaussian(3.0), 16, CHECKED, round_sums.GaussianSums, lambda n, mean: stats.norm(n * mean, 12)),
        (Poisson(), 30, CHECKED, round_sums.PoissonSums, lambda n, mean: stats.poisson(n * mean)),
        (Exponential(), 4, CHECKED + 1, round_sums.ExponentialSums, lambda n, mean: stats.gamma(n, scale=mean)),
    ],
    ids=["tabulated", "gridded", "rejection", "gaussian", "poisson", "exponential"],
)
def test_each_source_draws_the_exact_law_of_a_sum(family, pulls, means, source, law):
    sums = family.round_sums([1, pulls], means)
    assert isinstance(sums, source)
    levels = np.tile(np.arange(len(CHECKED), dtype=np.int32), 200_000)
    draws = np.asarray(jax.jit(source.draw)(sums, np.uint64(0), 1, levels, means)).reshape(-1, len(CHECKED))
    for column, mean in zip(draws.T, means, strict=False):
        assert_follows(column, law(pulls, mean))
