import numpy as np
import pytest
from hypothesis import given, strategies as st

from jaxbandit import Bandit, InputError


@pytest.mark.parametrize(
    ("means", "good"),
    [("0.8,0.6", 2), ("0.7000000000001,0.5x9", 1), ("0.7,0.5x9", 10), (np.float32([0.8, 0.6, 0.59]), 2)],
)
def test_a_gap_of_exactly_epsilon_is_within_it_as_typed(means, good):
    assert Bandit(means).good_arms(0.2) == good


@given(st.lists(st.integers(0, 1000), min_size=2, max_size=8), st.integers(0, 1000))
def test_goodness_agrees_with_whole_number_arithmetic(thousandths, slack):
    bandit = Bandit([value / 1000 for value in thousandths])
    assert bandit.good_arms(slack / 1000) == sum(max(thousandths) - value <= slack for value in thousandths)


@pytest.mark.parametrize(
    ("means", "epsilon", "good"),
    [
        ([0.7, 0.7 - 0.2], 0.2, 2),
        ([0.7, 0.5], 0.3 - 0.1, 2),
        ([0.2, 0.3 - 0.1 - 0.2], 0.2, 2),
        ([0.1 - 0.3, -0.4], 0.2, 2),
        ([1, 2 / 3, 1 / 3], 1 / 3, 2),
        ([1e5 + 0.1, 1e5 + 0.1 - 0.2 - 0.1], 0.3, 2),
        ([0.1 + 0.2, 0.3], 0, 2),
        ([0, 0.3 - 0.1 - 0.2, -0.5], 0, 2),
        ([0.7000000000001, 0.7 - 0.2], 0.2, 1),
        ([0.700000000000001, 0.5, -30], 0.2, 1),
        ([1e-20, 0, -1], 0, 1),
        ([2e-20 / 3, 1e-20 / 3], 0, 1),
    ],
)
def test_a_computed_number_counts_to_15_digits(means, epsilon, good):
    assert Bandit(means, "gaussian").good_arms(epsilon) == good


@given(st.integers(-300, 300), st.integers(1, 30), st.integers(3, 200), st.integers(0, 5), st.data())
def test_the_rungs_of_a_linspace_are_whole_steps_apart(best, step, arms, steps, data):
    top = data.draw(st.integers(1, arms - 1))
    bandit = Bandit(np.linspace(best / 100, (best - step * (arms - 1)) / 100, arms), "gaussian")
    assert bandit.good_arms(steps * (step / 100), top) == min(arms, top + steps)


def test_a_computed_epsilon_counts_to_15_digits_on_finite_arms():
    bandit = Bandit.from_counts([[3, 0, 7], [5, 0, 5]])
    assert (bandit.good_arms(0.3 - 0.1), bandit.good_arms(0.199999999999999)) == (2, 1)


def test_runs_keep_the_order_typed_and_are_never_expanded():
    bandit = Bandit("0.5x2, 0.7,0.5x1e12,0.5")
    assert (bandit.levels.tolist(), bandit.counts.tolist()) == ([0.5, 0.7, 0.5], [2, 1, 10**12 + 1])
    assert bandit.run_of([0, 1, 2, 3]).tolist() == [0, 0, 1, 2]


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (("0.5,,0.4",), "item 2: a number is missing"),
        (("0.5,0.4x0",), "0.4x0"),
        (("0.5,0.4x1.5",), "1.5"),
        (("0.5,0.4x1e999999999",), "at most"),
        (("0.5x1e15,0.4",), "number of arms"),
        (([[0.5, 0.4]],), "shape"),
        (([1, 0], "exponential"), "0.0"),
        (([1, -1], "poisson"), "-1.0"),
        (([1, 0], "gausian"), "did you mean gaussian"),
        (([1, 0], "gaussian", 0), "sigma"),
        (([1, 0], "bernoulli", 2), "sigma"),
    ],
)
def test_bad_bandits_are_refused_by_name(arguments, named):
    with pytest.raises(InputError, match=named):
        Bandit(*arguments)
