"""The screened arms engine against itself with no screen, and against the plain simulator."""

import functools
from dataclasses import replace

import jax
import numpy as np
import pytest
from scipy import stats

from jaxbandit.bandits.bandit import Bandit
from jaxbandit.core.schedule import Plan, PlannedRound
from jaxbandit.engines.elimination import windows
from jaxbandit.engines.elimination.job import run_batch
from jaxbandit.engines.elimination.ranking import Levels, Ranking
from jaxbandit.engines.elimination.screened_arms import make_screened_engine
from tests.engines.elimination.harness import assert_rate, plain_answers, run
from tests.engines.elimination.test_engines import MEANS, PLAN
from tests.randomness.goodness import FOUR_SIGMA, assert_follows

pytestmark = pytest.mark.usefixtures("x64")

ARMS = 1500
KEYS = np.arange(8, dtype=np.uint64)


def screened(plan, bandit):
    return make_screened_engine(plan, bandit.rewards, Levels.of(bandit), Ranking.of(bandit, 0.2))


def random_engine(seed):
    """Three rounds and a random set, on distinct or tied means with some of 0 and 1."""
    random = np.random.default_rng(seed)
    means = random.beta(*random.choice([0.3, 1, 30], 2), ARMS).round(random.choice([1, 2, 15]))
    means[: random.integers(40)] = 0
    means[ARMS - random.integers(40) :] = 1
    pulls = random.choice([1, 3, 40, 900], 3).tolist()
    first, second, last = sorted(random.choice([1, 9, 200, 700, ARMS], 3).tolist(), reverse=True)
    size = int(random.choice([1, 50, 800]))
    rejoined = PlannedRound(min(ARMS, second + size), pulls[2], last, size)
    plan = Plan(ARMS, (PlannedRound(ARMS, pulls[0], first), PlannedRound(first, pulls[1], second), rejoined))
    return screened(plan, Bandit(means))


@functools.cache
def compiled_runs():
    # There is room for any forecast, so that one compilation serves them all.
    program = replace(random_engine(0).program, chunks=14)
    return jax.jit(jax.vmap(program._run, (None, 0)))


def runs(engine, **window_changes):
    """The survivors and the history of each trial."""
    data = engine.data._replace(windows=engine.data.windows._replace(**window_changes))
    data = data._replace(ranking=data.ranking._replace(first_ranks=None, first_arms=None))
    return jax.device_get(compiled_runs()(data, KEYS))


def are_same(one, other):
    return all(np.array_equal(*pair) for pair in zip(*map(jax.tree.leaves, (one, other)), strict=True))


@pytest.mark.parametrize("seed", range(10))
def test_no_window_changes_a_trial(seed, monkeypatch):
    engine = random_engine(seed)
    # No cut-off is above this floor, so every contest scores all its arms.
    unscreened = runs(engine, floor=np.full(8, np.inf))
    assert (np.bitwise_count(unscreened[0]).sum(axis=1) == engine.plan.answer_size).all()
    assert are_same(runs(engine), unscreened)
    # Fewer digits leave more in doubt, and with none there are too many.
    assert are_same(runs(engine, draws=(seed + np.arange(8)) % 4), unscreened)
    # These windows are so narrow that the cut-off is often outside.
    monkeypatch.setattr(windows, "_LOG_RISK", 0.01)
    assert are_same(runs(random_engine(seed)), unscreened)


@pytest.mark.parametrize(("bars", "shift"), [("floor_bars", -700), ("ceiling_bars", 700)])
def test_the_screen_is_used_so_a_wrong_bar_shows(bars, shift):
    rounds = PlannedRound(ARMS, 40, 700), PlannedRound(700, 40, 300), PlannedRound(350, 40, 100, 50)
    engine = screened(Plan(ARMS, rounds), Bandit(np.linspace(0.3, 0.6, ARMS)))
    wrong = getattr(engine.data.windows, bars).copy()
    wrong[:, 15:18] = np.clip(wrong[:, 15:18] + shift, 0, 4095)
    assert not are_same(runs(engine, **{bars: wrong}), runs(engine))


def test_windows_hold_the_cutoffs_and_are_narrow():
    means = np.linspace(0.5, 0.3, 20_000)
    plan = Plan(20_000, (PlannedRound(20_000, 9, 5000), PlannedRound(5000, 90, 300), PlannedRound(300, 50, 1)))
    found = screened(plan, Bandit(means, "gaussian", 1)).data.windows
    assert found.room.max() < plan.arms / 10
    random = np.random.default_rng(0)
    for _ in range(30):
        alive = means
        for step, floor, ceiling in zip(plan.rounds, found.floor, found.ceiling, strict=False):
            scores = random.normal(alive, step.pulls**-0.5)
            kept = np.argpartition(scores, -step.keep)[-step.keep :]
            assert floor < scores[kept].min() < ceiling
            alive = alive[kept]


def test_survivors_follow_the_plain_simulator():
    means = np.linspace(0.6, 0.3, ARMS)
    rounds = PlannedRound(ARMS, 3, 700), PlannedRound(700, 20, 300), PlannedRound(800, 2, 400, 500)
    engine = screened(Plan(ARMS, rounds), Bandit(means))
    data = engine.data._replace(ranking=engine.data.ranking._replace(first_ranks=None, first_arms=None))
    masks = np.concatenate([compiled_runs()(data, KEYS + np.uint64(first))[0] for first in range(0, 96, 8)])
    ours = np.unpackbits(masks.view(np.uint8), axis=1, bitorder="little")[:, :ARMS]

    random = np.random.default_rng(0)
    plain = np.ones((96, ARMS), bool)
    for step in rounds:
        plain |= random.random(plain.shape).argsort(axis=1) < step.random_set
        scores = random.binomial(step.pulls, means, plain.shape) + random.random(plain.shape)
        plain = np.where(plain, -scores, np.inf).argsort(axis=1).argsort(axis=1) < step.keep
    # By bands of means, and by the place in a word.
    for group in (np.arange(ARMS) // 100, np.arange(ARMS) % 32):
        table = [np.bincount(group, survivors.sum(axis=0)) for survivors in (ours, plain)]
        assert stats.chi2_contingency(table).pvalue > FOUR_SIGMA


def test_gaussian_answers_and_overlap_follow_the_plain_simulator():
    bandit = Bandit(MEANS, "gaussian")
    engine = screened(PLAN, bandit)
    in_turn = jax.jit(functools.partial(run_batch, engine.program, 3000, True, in_turn=True))
    result = jax.device_get(in_turn(engine.data, np.uint64(0), np.uint64(0)))
    answers = bandit.means[result.arm]
    assert (result.wrong == (answers < 0.7)).all()
    samples = answers, plain_answers(PLAN, bandit, 10_000)
    table = np.array([[(sample == mean).sum() for mean in (0.9, 0.7, 0.62, 0.5, 0)] for sample in samples])
    assert stats.chi2_contingency(table[:, table.any(axis=0)]).pvalue > FOUR_SIGMA
    assert_follows(result.saved, stats.hypergeom(30, 6, 9))


def test_two_gaussian_arms_err_at_their_exact_rate():
    engine = screened(Plan(2, (PlannedRound(2, 18, 1),)), Bandit([1, 0], "gaussian", 3))
    # The two empirical means differ by a normal variable with a mean of 1 and a variance of 2·3²/18.
    assert_rate(run(engine, 10_000).wrong, stats.norm.cdf(-1))
