"""Both engines on a bandit with several levels, heavy ties, a level in two runs, and a random set."""

import jax
import numpy as np
import pytest
from scipy import stats

from jaxbandit.bandits.bandit import Bandit
from jaxbandit.core.schedule import Plan, PlannedRound
from jaxbandit.engines.elimination.choice import make_engine
from tests.engines.elimination.harness import plain_answers, run
from tests.randomness.goodness import FOUR_SIGMA, assert_follows

pytestmark = pytest.mark.usefixtures("x64")

MEANS = "0.5x9,0.7x3,0x4,0.5x6,0.62x7,0.9"
PLAN = Plan(30, (PlannedRound(30, 2, 14), PlannedRound(14, 1, 6), PlannedRound(15, 3, 2, random_set=9)))


def engine_on(name, family="bernoulli"):
    return make_engine(PLAN, Bandit(MEANS, family), 0.2, name)


@pytest.mark.parametrize("name", ["arms", "groups"])
@pytest.mark.parametrize("family", ["bernoulli", "gaussian"])
def test_answers_and_overlap_follow_the_plain_simulator(name, family):
    bandit, engine = Bandit(MEANS, family), engine_on(name, family)
    result = run(engine, 30_000)
    answers = bandit.means[result.arm]
    assert (result.wrong == (answers < 0.7)).all()
    samples = answers, plain_answers(PLAN, bandit, 30_000)
    table = np.array([[(sample == mean).sum() for mean in (0.9, 0.7, 0.62, 0.5, 0)] for sample in samples])
    assert stats.chi2_contingency(table[:, table.any(axis=0)]).pvalue > FOUR_SIGMA
    assert engine.pulls_unit == 3
    assert_follows(result.saved, stats.hypergeom(30, 6, 9))


@pytest.mark.parametrize("name", ["arms", "groups"])
def test_outcome_under_a_users_vmap_is_the_same_trial_at_another_batch_size(name):
    engine = engine_on(name)
    trials = jax.jit(jax.vmap(engine.outcome))
    result, outcome = run(engine, 77), trials(np.arange(77, dtype=np.uint64))
    assert (outcome.arm == result.arm[:77]).all()
    assert (outcome.pulls == PLAN.pulls - 3 * result.saved[:77]).all()
    assert outcome.pulls.dtype == np.int64
    assert not outcome.censored.any()


@pytest.mark.parametrize("name", ["arms", "groups"])
def test_replay_is_the_same_trial(name):
    engine = engine_on(name)
    result = run(engine, 400)
    replays = [engine.replay(np.uint64(trial)) for trial in range(400)]
    for (first, second, last), wrong, saved in zip(replays, result.wrong, result.saved, strict=False):
        assert (first.arms, first.pulls, first.kept, first.rejoined, second.arms) == (30, 2, 14, 0, 14)
        assert first.good_kept >= second.good_kept
        assert (last.arms, last.rejoined, last.good_kept == 0) == (15 - saved, 9 - saved, wrong)
    # The first cut-off is 1 when at least 14 arms win both their pulls.
    perfect = np.array([1.0])
    for mean in Bandit(MEANS).means:
        perfect = np.convolve(perfect, [1 - mean**2, mean**2])
    cutoffs = [replay[0].cutoff_mean for replay in replays]
    assert set(cutoffs) <= {0, 0.5, 1}
    assert stats.binomtest(cutoffs.count(1), 400, perfect[14:].sum()).pvalue > FOUR_SIGMA


@pytest.mark.parametrize(
    ("name", "family", "pulls"),
    [
        *(("arms", family, 10**12) for family in ("bernoulli", "gaussian", "poisson", "exponential")),
        *(("groups", family, 10**12) for family in ("bernoulli", "gaussian")),
        *((name, "bernoulli", 10) for name in ("arms", "groups")),
    ],
)
@pytest.mark.slow
def test_programs_lower_for_cuda_without_callbacks(name, family, pulls):
    plan = Plan(30, (PlannedRound(30, pulls, 3), PlannedRound(8, 5, 1, random_set=5)))
    engine = make_engine(plan, Bandit("0.6,0.5x29", family), 0.05, name)
    with jax.numpy_rank_promotion("raise"):
        exported = jax.export.export(jax.jit(engine.program.batch), platforms=["cuda"])
        module = exported(engine.data, np.arange(4, dtype=np.uint64)).mlir_module()
    assert "stablehlo.custom_call" not in module


def test_costs_past_int64_are_exact_in_the_plan_and_float_in_an_outcome():
    plan = Plan(10**15, (PlannedRound(10**15, 10**6 + 1, 1),))
    engine = make_engine(plan, Bandit("0.7,0.5x999999999999999"), 0.1)
    assert plan.pulls == 10**21 + 10**15
    assert jax.eval_shape(engine.outcome, np.uint64(0)).pulls.dtype == np.float64
