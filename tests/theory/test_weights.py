import json
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxbandit as jb
from jaxbandit.problem.families import FAMILIES
from jaxbandit.theory.newton import newton_step
from jaxbandit.theory.weights import solve_weights

pytestmark = pytest.mark.usefixtures("unoptimised")

CASES = json.loads((Path(__file__).parents[1] / "reference/weights.json").read_text())["cases"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['family']}{case['means']}")
@pytest.mark.parametrize("order", [1, -1])
def test_weights_match_the_reference_in_any_order(case, order):
    solved = jb.optimal_weights(jb.Bandit(case["means"][::order], case["family"]))
    np.testing.assert_allclose(solved.characteristic_time, case["characteristic_time"], rtol=1e-6)
    np.testing.assert_allclose(solved.weights, case["weights"][::order], rtol=1e-5)


@pytest.mark.parametrize(
    ("means", "epsilon", "time"),
    [
        ([0.4, 0.5, 0.6, 0.7, 0.8], 0.15, 30.4318),
        ([0.2, 0.4, 0.5, 0.55, 0.7], 0.1, 42.0999),
        ([0.2, 0.3, 0.45, 0.55, 0.6, 0.6], 0.1, 230.657),
        ([1, 1, 0], 0.1, -1 / np.log(0.9)),
    ],
)
def test_characteristic_time_with_a_slack(means, epsilon, time):
    solved = jb.optimal_weights(means, epsilon)
    assert solved.characteristic_time == pytest.approx(time, rel=3e-6)
    assert solved.weights.sum() == pytest.approx(1)


def test_equal_gaussian_gaps_have_a_closed_form():
    solved = jb.optimal_weights(jb.Bandit("1,0x10000", "gaussian"))
    assert solved.characteristic_time == pytest.approx(2 * (1 + 100) ** 2)
    assert solved.weights[0] == pytest.approx(1 / 101)


def test_lower_bound_is_time_times_kl():
    solved = jb.optimal_weights([0.5, 0.45, 0.43, 0.4])
    assert solved.lower_bound(0.1).pulls == pytest.approx(989.7921403 * 0.8 * np.log(9))


@pytest.mark.parametrize(("name", "epsilon"), [(name, slack) for name in FAMILIES for slack in (None, 0.05, 0.4)])
def test_the_solve_at_each_pull_agrees_with_the_vmapped_solver_from_any_start(x64, name, epsilon):
    family, slack, random = FAMILIES[name], epsilon and jnp.float64(epsilon), np.random.default_rng(0)
    means = random.uniform(0.02, 0.98, (500, 5))
    if epsilon and family.is_discrete:
        means[:100, 0], means[50:150, 1] = 0, 1
    starts = np.exp(random.uniform(-12, 1, means.shape)).astype(np.float32)

    def settle(means, start):
        def step(state):
            return *newton_step(family, means, means.max(), means.argmax(), state[1], slack), state[3] + 1

        first = start, start, False, 0
        ratios, _, _, steps = jax.lax.while_loop(lambda state: ~state[2] & (state[3] < 30), step, first)
        return ratios / ratios.sum(), steps

    weights, steps = jax.vmap(settle)(means, starts)
    errors = np.abs(weights - jax.vmap(partial(solve_weights, family, epsilon=slack))(means).weights).max(axis=1)
    assert steps.max() < 12
    # A wide slack on [0, 1] leaves many bandits with only negligible ratios, where steps under 0.03/5 end the solve.
    usual, most = (0.03 / 5, 0.03) if (name, epsilon) == ("bernoulli", 0.4) else (1e-3, 1e-2)
    assert np.quantile(errors, 0.95) < usual
    assert errors.max() < most


@pytest.mark.parametrize(
    ("family", "means", "epsilon"), [("bernoulli", [0.45, 0.5, 0.3], 0.05), ("gaussian", [1.0, 0.0, 0.0], None)]
)
@pytest.mark.slow
def test_the_gradient_matches_finite_differences(x64, family, means, epsilon):
    @jax.jit
    def summary(means):
        weights, time = solve_weights(FAMILIES[family], means, epsilon)
        return jnp.log(time) + weights @ np.array([1.0, -2.0, 3.0])

    means = np.array(means)
    expected = [(summary(means + step) - summary(means - step)) / 2e-6 for step in 1e-6 * np.eye(3)]
    np.testing.assert_allclose(jax.jit(jax.grad(summary))(means), expected, rtol=1e-4)


@pytest.mark.parametrize("means", ["0x10", "0,-1,0x8"])
def test_with_tied_best_arms_w_star_reaches_t_star(means):
    bandit = jb.Bandit(means, "gaussian")
    weights, time = (solved := jb.optimal_weights(bandit, epsilon=0.5)).weights, solved.characteristic_time
    costs = (0.5 - bandit.means[1:]) ** 2 / 2 / (1 / weights[0] + 1 / weights[1:])
    assert (weights.sum(), *costs * time) == pytest.approx([1] * 10)


def test_a_slack_that_is_wide_beside_the_means_leaves_the_rivals_their_shares(x64):
    family, means, slack = FAMILIES["exponential"], jnp.array([1, 0.9, 1e-6]), jnp.float64(1e4)
    step, start = jax.jit(lambda start: newton_step(family, means, means[0], 0, start, slack)), jnp.ones(3, "float32")
    for _ in range(30):
        ratios, start, _ = step(start)
    assert (ratios / ratios.sum()).tolist() == pytest.approx([0, 0.726, 0.274], abs=1e-3)
