import math

import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import rel_entr

from jaxbandit.problem.families import FAMILIES
from jaxbandit.problem.families.bernoulli import Bounded
from jaxbandit.stopping.thresholds import exponential_family_calibration, find_threshold, gaussian_calibration


@pytest.mark.parametrize(
    ("x", "gaussian", "general"),
    [(1, 2.5071, 9.1045), (2, 3.5829, 10.8685), (5, 6.7573, 15.1914), (10, 11.9546, 21.4468)],
)
def test_calibration_functions(x, gaussian, general):
    assert gaussian_calibration(x) == pytest.approx(gaussian, abs=1e-4)
    assert exponential_family_calibration(x) == pytest.approx(general, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "family", "beta", "status"),
    [
        ("heuristic", "bernoulli", math.log(math.log(100) + 1) + 4 - math.log(3), "heuristic"),
        ("proved", "bernoulli", math.log(200) + 4, "proved"),
        ("proved", "gaussian", 2 * 3.5829 + 4 * math.log(4 + math.log(50)), "proved"),
        ("proved", "poisson", 2 * 10.8685 + 6 * math.log(1 + math.log(50)), "proved"),
        ("informational", "exponential", math.log(200) + 4, "outside-assumptions"),
    ],
)
def test_beta_at_100_pulls_of_4_arms(name, family, beta, status):
    threshold, delta = find_threshold(name, FAMILIES[family], 4, 2), 3 * math.exp(-4)
    assert float(threshold.growth(jnp.float32(100))) + threshold.constant(4, delta) == pytest.approx(beta, abs=2e-4)
    assert threshold.guarantee(FAMILIES[family]).status == status


@pytest.mark.parametrize(
    ("name", "covered", "theorem"),
    [
        ("informational", {"bernoulli"}, "Theorem 10"),
        ("gaussian", {"gaussian (σ = 1)"}, "Theorem 9"),
        ("mixture", {"bernoulli", "gaussian (σ = 1)", "poisson", "exponential", Bounded.label}, "Theorem 7"),
    ],
)
def test_a_proof_is_claimed_only_for_the_families_that_it_covers(name, covered, theorem):
    for family in (*FAMILIES.values(), Bounded()):
        guarantee = find_threshold(name, family, 4, 2).guarantee(family)
        assert guarantee.status == ("proved" if family.label in covered else "outside-assumptions")
        assert (theorem in guarantee.reason) == (family.label in covered)


def test_two_arms_rarely_stray_past_the_informational_threshold():
    """The exact chance, over 100 rounds of one pull each, of the event through which every rule errs."""
    threshold, means, delta = find_threshold("informational", FAMILIES["bernoulli"], 2, 2), (0.5, 0.3), 0.1
    betas = np.asarray(threshold.growth(jnp.arange(2.0, 202, 2))) + threshold.constant(2, delta)

    def risk(betas):
        chances = np.ones((1, 1))
        for pulls, beta in enumerate(betas, 1):
            for mean in means:
                chances = (np.pad(chances, ((0, 1), (0, 0))) * (1 - mean) + np.pad(chances, ((1, 0), (0, 0))) * mean).T
            wins = np.arange(pulls + 1)
            first, second = (rel_entr(wins, pulls * p) + rel_entr(pulls - wins, pulls * (1 - p)) for p in means)
            chances[first[:, None] + second > beta] = 0
        return 1 - chances.sum()

    assert risk(betas) < delta < risk(betas / 2)
