import itertools

import numpy as np
import pytest
from scipy import special, stats

import jaxbandit as jb
from jaxbandit.engines.importance.rules.mixture import Mixture, Samples
from jaxbandit.engines.importance.rules.mixture_fit import Fitter
from jaxbandit.engines.importance.rules.pilot import Pilot
from jaxbandit.engines.importance.rules.tilted_job import TiltedBlock
from jaxbandit.problem.families import Bernoulli, Gaussian
from tests.engines.importance.budget_errors import halving_on_gaussians, uniform_on_coins, uniform_on_gaussians

TRIALS = 15_000


def weighted_errors(rule, bandit, delta=None, **options):
    return jb.simulate(rule, bandit, delta, trials=TRIALS, method="importance", **options).tally.weighted.errors


def assert_estimates(errors, truth):
    assert errors.effective_trials >= 100
    assert abs(errors.mean(TRIALS) / truth - 1) < 4 * errors.relative_error(TRIALS)


@pytest.mark.parametrize(("runner_up", "budget"), [(-2.0, 20), (0.6, 4000), (0.95, 1_000_000)])
def test_uniform_on_a_budget_has_its_normal_tail(runner_up, budget):
    errors = weighted_errors("uniform", jb.Bandit([1, runner_up], "gaussian"), budget=budget)
    truth = special.ndtr(-(1 - runner_up) * np.sqrt(budget) / 2)
    assert uniform_on_gaussians([1, runner_up], budget) == pytest.approx(truth, rel=1e-6, abs=0)
    assert_estimates(errors, truth)


@pytest.mark.slow
def test_uniform_on_a_budget_errs_through_each_wrong_arm():
    means, budget = [0.35, 0.0, 0.52, 0.35, 0.5, 0.348], 12_000
    errors = weighted_errors("uniform", jb.Bandit(means), budget=budget, epsilon=0.05)
    assert_estimates(errors, uniform_on_coins(means, budget, 0.05))


@pytest.mark.slow
def test_halving_errs_by_bad_luck_in_one_round():
    means = [1] + [0.3] * 7
    errors = weighted_errors("sequential-halving", jb.Bandit(means, "gaussian"), budget=1500, backend="xla")
    assert_estimates(errors, halving_on_gaussians(means, 1500))


@pytest.mark.usefixtures("unoptimised")
@pytest.mark.slow
def test_one_opening_reward_that_towers_over_many_others():
    """With a cap of one pull each, the rule errs just when a wrong arm leads by enough: gap²/4σ² > β."""
    means, sigma, delta = np.array([2.0] + [0.6] * 11), 2.0, 1e-9
    lead = 2 * np.sqrt(np.log((np.log(len(means)) + 1) / delta))
    best, others = means[:2] / sigma
    reward, step = np.linspace(0, 25, 5001, retstep=True)
    rest_under = special.ndtr(reward - lead - best) * special.ndtr(reward - lead - others) ** 10
    truth = 11 * step * stats.norm.pdf(reward - others) @ rest_under

    errors = weighted_errors(jb.Uniform("heuristic"), jb.Bandit(means, Gaussian(sigma)), delta, max_pulls=len(means))
    assert_estimates(errors, truth)


def random_mixture_and_samples(components, phases, arms, trials):
    random = np.random.default_rng(0)
    means, raised_means = random.uniform(0.1, 0.9, (2, components, phases, arms))
    shares = random.dirichlet(np.ones(components * arms)).reshape(components, arms)
    rival_chances = np.clip(random.uniform(-0.5, 1.5, (components, arms)), 0, 1)
    mixture = Mixture(Bernoulli(), random.uniform(0.1, 0.9, arms), means, raised_means, shares, rival_chances)
    counts = random.integers(0, 9, (trials, phases, arms))
    return mixture, Samples(counts.astype(float), random.binomial(counts, 0.5).astype(float))


def test_the_likelihood_ratio_is_the_sum_over_every_bandit_of_the_mixture():
    mixture, samples = random_mixture_and_samples(3, 2, 4, 20)

    def likelihood(means):
        return stats.binom.pmf(samples.sums, samples.counts, means).prod(axis=(1, 2))

    total = 0
    for (component, winner), share in np.ndenumerate(mixture.shares):
        chances = np.where(np.arange(4) == winner, 1, mixture.rival_chances[component])
        for raised in itertools.product([False, True], repeat=4):
            means = np.where(raised, mixture.raised_means[component], mixture.means[component])
            total += share * np.where(raised, chances, 1 - chances).prod() * likelihood(means)
    np.testing.assert_allclose(mixture.log_ratio(samples), np.log(total / likelihood(mixture.truth)), atol=1e-10)


@pytest.mark.parametrize(("components", "phases", "arms"), [(1, 1, 2), (97, 1, 4), (169, 5, 30)])
def test_a_weight_has_the_same_bits_in_any_batch(components, phases, arms):
    mixture, samples = random_mixture_and_samples(components, phases, arms, 100)
    pieces = [mixture.log_ratio(samples.of(rows)) for rows in np.split(np.arange(100), [1, 2, 9, 9, 40])]
    assert np.array_equal(np.concatenate(pieces), mixture.log_ratio(samples))


def test_a_pilot_keeps_its_heaviest_failures_however_they_arrive():
    mixture, samples = random_mixture_and_samples(3, 2, 4, 60)
    wrong = np.arange(60) % 3 > 0

    def kept(cuts):
        parts = np.split(np.arange(60), cuts)
        blocks = (TiltedBlock(0, wrong[rows], rows < 0, rows + 5, samples=samples.of(rows)) for rows in parts)
        return {trial for trial, each in enumerate(Pilot.of(blocks, mixture.log_ratio, 2, 7).samples) if each}

    assert kept([]) == kept([1, 2, 30]) == set(np.argsort(mixture.log_ratio(samples)[wrong])[:7])


def test_a_fit_to_2000_distinct_arms_finds_the_two_that_moved():
    random, trials, pulls = np.random.default_rng(0), 40, 25
    truth = np.append(3, np.linspace(1, 0, 1999))
    means = np.where(np.arange(2000) < 2, 2, truth)
    samples = Samples(np.full((trials, 1, 2000), pulls), random.normal(pulls * means, pulls**0.5, (trials, 1, 2000)))
    lowered, raised = np.minimum(truth, 1.5)[None, None], np.full((1, 1, 2000), 2.5)
    drawn = Mixture(Gaussian(), truth, lowered, raised, (truth < 3)[None] / 1999, np.zeros((1, 2000)))
    fitted = Fitter(Gaussian(), truth, truth == 3).fit(drawn, samples, np.full(trials, 1 / trials), 1)
    # A mean of the trials' means has the standard error 0.03.
    np.testing.assert_allclose(fitted.means[0, 0], np.append(2, truth[1:]), atol=0.13)
    assert fitted.raised_means[0, 0, 1] == pytest.approx(2, abs=0.13)
