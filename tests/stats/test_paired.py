from itertools import product

import numpy as np
import pytest
from scipy import stats

from jaxbandit.stats.paired import Disagreements, Outcomes, PairedTally
from jaxbandit.stats.tally import Block, Tally

TRIALS, MOST = 1000, 30


@pytest.mark.parametrize(("risk", "anytime"), [(0.01, False), (0.3, False), (0.3, True)])
def test_the_interval_of_a_difference_covers_where_few_trials_disagree(risk, anytime):
    """The chance of each pair of counts is exact, and those past `MOST` count as misses."""
    counts = [pair for pair in product(range(MOST), repeat=2) if sum(pair) < MOST]
    lows, highs = np.array([Disagreements(*pair).interval(TRIALS, risk, anytime) for pair in counts]).T
    outcomes = [(*pair, TRIALS - sum(pair)) for pair in counts]
    for ours, first in product(np.linspace(0, 5, 21) / TRIALS, repeat=2):
        chances = stats.multinomial.pmf(outcomes, TRIALS, [ours, first, 1 - ours - first])
        assert chances[lows <= ours - first].sum() >= 1 - risk / 2
        assert chances[highs >= ours - first].sum() >= 1 - risk / 2


def test_with_many_disagreements_it_is_nearly_the_normal_one():
    low, high = Disagreements(5000, 5000).interval(10**6, 0.01, anytime=False)
    assert 1 < (high - low) / (2 * stats.norm.isf(0.005) * 1e-4) < 1.15


def test_a_censored_trial_might_have_been_an_error():
    none, every = np.zeros(100, bool), np.ones(100, bool)
    pairs = PairedTally()
    pairs.add(Outcomes(np.ones(100), none, every), Outcomes(np.ones(100), none, none))
    low, high = pairs.difference(Tally(100, censored=100), Tally(100), 0.01, False).error_difference_interval
    assert (-0.1 < low < 0, high) == (True, 1)


@pytest.mark.parametrize(("unequal", "has_interval"), [(0, False), (29, False), (30, True)])
def test_a_difference_in_pulls_that_few_trials_decide_has_no_interval(unequal, has_interval):
    none, costs, pairs = np.zeros(1000, bool), np.arange(1000.0), PairedTally()
    pairs.add(Outcomes(costs + (costs < unequal), none, none), Outcomes(costs, none, none))
    tally = Tally.of(Block(0, none, none, 1 + costs.astype(int)))
    assert (pairs.difference(tally, tally, 0.01, False).difference_interval is not None) == has_interval
