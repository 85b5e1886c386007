import bisect
from dataclasses import replace

import mpmath
import numpy as np
import pytest
from hypothesis import example, given, strategies as st
from scipy import stats

from jaxbandit.stats.intervals import betting_share, clopper_pearson, confidence_sequence
from jaxbandit.stats.tally import Tally
from jaxbandit.stats.verdict import Judge, next_checkpoint


@pytest.mark.parametrize(("errors", "trials"), [(0, 10), (3, 10), (10, 10), (166, 1000), (2, 10**9)])
def test_clopper_pearson_leaves_half_the_risk_in_each_tail(errors, trials):
    low, high = clopper_pearson(errors, trials, 0.01)
    assert low == 0 if errors == 0 else stats.binom.sf(errors - 1, trials, low) == pytest.approx(0.005)
    assert high == 1 if errors == trials else stats.binom.cdf(errors, trials, high) == pytest.approx(0.005)


def beta_tail(a, b, end, upper):
    """The mass of Beta(a, b) on one side of `end`, by quadrature outwards from there."""
    with mpmath.workdps(40):
        a, b, end = map(mpmath.mpf, (a, b, end))
        log_scale, spread = mpmath.log(mpmath.beta(a, b)), mpmath.sqrt(a * b / (a + b) ** 3)
        knots = sorted({min(1, max(0, end + (1 if upper else -1) * step * spread)) for step in (0, 2, 8, 60)})

        def density(p):
            return mpmath.exp((a - 1) * mpmath.log(p) + (b - 1) * mpmath.log1p(-p) - log_scale) if 0 < p < 1 else 0

        return float(mpmath.quad(density, knots, method="gauss-legendre", maxdegree=3))


@given(st.floats(0, 15), st.floats(0, 1), st.booleans(), st.sampled_from([0.2, 0.01, 1e-7]))
@example(9, 1 / 3, False, 0.01)
@example(10, np.log10(999) / 10, False, 0.01)
@example(15, 0.98, False, 0.01)
def test_clopper_pearson_holds_the_rate_and_agrees_with_mpmath(digits, share, mirrored, risk):
    trials, errors = round(10**digits), round(10 ** (digits * share))
    errors = trials - errors if mirrored else errors
    low, high = clopper_pearson(errors, trials, risk)
    assert low <= errors / trials <= high
    if errors:
        tails = [beta_tail(errors, trials - errors + 1, low * scale, upper=False) for scale in (1 - 1e-9, 1 + 1e-9)]
        assert tails[0] <= risk / 2 * (1 + 1e-6) and (low > 1 - 1e-6 or tails[1] >= risk / 2 * (1 - 1e-6))
    if errors < trials and high < 1 - 1e-6:
        tails = [beta_tail(errors + 1, trials - errors, high * scale, upper=True) for scale in (1 + 1e-9, 1 - 1e-9)]
        assert tails[0] <= risk / 2 * (1 + 1e-6) and tails[1] >= risk / 2 * (1 - 1e-6)


@pytest.mark.parametrize(("rarity", "spread"), [(1, 0.1), (0.01, 0.1), (0.3, 2)])
def test_the_betting_bound_passes_the_mean_no_more_often_than_its_risk(rarity, spread):
    random, runs, risk = np.random.default_rng(0), 400, 0.5
    weights = (random.random((runs, 4096)) < rarity) * random.lognormal(-(spread**2) / 2, spread, (runs, 4096)) / rarity
    totals, squares = weights.cumsum(axis=1), (weights**2).cumsum(axis=1) + 1e-300
    lows = np.array(
        [
            [total[n - 1] / n * betting_share(total[n - 1] ** 2 / square[n - 1], n, risk) for n in (64, 512, 4096)]
            for total, square in zip(totals, squares, strict=True)
        ]
    )
    assert (lows > 1).any(axis=1).mean() <= risk
    assert np.median(lows[:, -1]) > 0.3


@pytest.mark.parametrize("spread", [0.1, 1, 2])
def test_a_gambler_who_bets_against_the_betting_bound_wins(spread):
    weights = np.random.default_rng(0).lognormal(-30, spread, 5000)
    low = weights.mean() * betting_share(weights.sum() ** 2 / (weights**2).sum(), 5000, 0.01)

    def wins(mean):
        return any(np.log1p(0.5**k * (weights / mean - 1)).sum() >= np.log(k * (k + 1) / 0.01) for k in range(1, 30))

    assert wins(low)
    assert not wins(weights.mean())


def chance_of_any_verdict(judge, most_trials):
    """Exactly, on a process that errs with probability δ, by carrying the undecided counts from look to look."""
    undecided, trials = np.ones(1), 0
    while trials < most_trials:
        more = next_checkpoint(trials) - trials
        undecided, trials = (
            np.convolve(undecided, stats.binom.pmf(np.arange(more + 1), more, judge.delta)),
            trials + more,
        )

        def rank(errors, trials=trials):
            return ["holds", "inconclusive", "violated"].index(judge.verdict(Tally(trials, errors)))

        first, last = (bisect.bisect_left(range(trials + 1), kind, key=rank) for kind in (1, 2))
        undecided[:first] = undecided[last:] = 0
    return 1 - undecided.sum()


@pytest.mark.parametrize(("delta", "risk"), [(0.1, 0.1), (0.01, 0.01)])
def test_verify_errs_no_more_than_its_confidence_allows_where_the_error_is_exactly_delta(delta, risk):
    judge = Judge(delta, risk, anytime=True)
    assert risk / 50 < chance_of_any_verdict(judge, 30_000) <= risk
    assert chance_of_any_verdict(replace(judge, anytime=False), 30_000) > risk


@pytest.mark.parametrize("anytime", [False, True])
def test_censored_trials_count_at_the_high_end_only(anytime):
    judge = Judge(0.1, 0.01, anytime)
    low, high, _ = judge.interval(Tally(1000, errors=20, censored=200))
    assert (low, high) == (judge.interval(Tally(1000, 20))[0], judge.interval(Tally(1000, 220))[1])
    verdicts = [judge.verdict(Tally(1000, *counts)) for counts in ((20, 0), (20, 200), (220, 0))]
    assert verdicts == ["holds", "inconclusive", "violated"]
    assert judge.interval(Tally())[:2] == (0, 1)


@pytest.mark.parametrize("anytime", [False, True])
@pytest.mark.parametrize("delta", [0.1, 1e-7])
def test_trials_to_hold_is_the_fewest_that_do(anytime, delta):
    judge = Judge(delta, 0.01, anytime)
    fewest = judge.trials_to_hold()
    assert [judge.verdict(Tally(trials)) for trials in (fewest - 1, fewest)] == ["inconclusive", "holds"]
    assert 5 < fewest * delta < 6.2
    assert 5 < replace(judge, delta=1e-300).trials_to_hold() * 1e-300 < 6.2


def test_the_sequence_stays_tight_far_from_its_focus():
    low, high = confidence_sequence(5000, 10_000, 0.01, focus=1e-12)
    assert 0.47 < low < 0.5 < high < 0.53
