"""Every shortcut on many arms against the plain form of the same rule: the two must give the very same trials."""

from dataclasses import dataclass, replace

import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import jaxbandit as jb
from jaxbandit.core import peaks, shortlist
from jaxbandit.engines.runtime import compiler
from jaxbandit.engines.sequential import traced
from jaxbandit.engines.sequential.backends import Kernels
from jaxbandit.engines.sequential.kernel_runner import KernelRunner
from jaxbandit.engines.sequential.lanes import Order, idle_lanes
from jaxbandit.sampling import uniform
from jaxbandit.studies.catalogue import make_experiment

pytestmark = pytest.mark.usefixtures("x64", "unoptimised")
ARMS = 37
LADDER = [0.9, *np.linspace(0.6, 0.2, ARMS - 1)]


def endings(job, takes_shortcuts, trials):
    """The status, the pulls, the bits of the evidence and each arm's count, for each δ and trial."""
    program = traced.trace(replace(job.program, takes_shortcuts=takes_shortcuts), job.inputs, job.limits[0])
    kernels = compiler.Compiler().keep(program, job.inputs, lambda: Kernels(program, job.inputs, job.goal))
    runner = KernelRunner(kernels.on_cpu, job.inputs, job.goal, idle_lanes(kernels.lane, 1))
    return runner.advance(Order.of(range(trials), segments=10**6, segment_steps=300)).page


def agree(rule, means, family="bernoulli", delta=(0.5, 0.01), budget=None, trials=4, **options):
    experiment = make_experiment(rule, jb.Bandit(means, family), **options)
    criteria = experiment.criteria(None if budget else list(delta), budget)
    jobs = [experiment.plain_job(each) for each in experiment.share_trials(criteria)]
    return all(np.array_equal(endings(job, True, trials), endings(job, False, trials)) for job in jobs)


@st.composite
def hard_means(draw):
    """Crowds of equal arms, some at the ends of the range, in any order."""
    levels = draw(st.lists(st.sampled_from([0, 0.05, 0.3, 0.5, 0.55, 0.8, 1]), min_size=1, max_size=4))
    random = np.random.default_rng(draw(st.integers(0, 99)))
    means = random.choice(levels, ARMS).astype(float)
    means[random.choice(ARMS, draw(st.integers(0, 3)), replace=False)] = draw(st.sampled_from([0.9, 1]))
    return means


@dataclass(frozen=True)
class Hopeful(jb.SamplingRule):
    """A user's rule with a shortlist and a witness of its own, which also pulls arms that are on no list."""

    sign: int = -1

    def stop(self, view, level):
        gaps = jnp.where(view.is_leader, jnp.inf, (view.best_mean - view.means) * jnp.sqrt(view.counts))
        passes, least = view.all_above(jnp.sqrt(level), gaps)
        return jb.Test(passes, view.answer, least, jnp.sqrt(level))

    def select(self, state, view):
        def score(means, counts, shared):
            return -means - jnp.sqrt(self.sign * shared / counts)

        shared = self.sign * jnp.log(view.pulls)
        rival = view.lowest(score, shared).arm
        other = jnp.where(view.pulls % 50 == 0, view.pulls // 50 % view.arms, view.leader)
        return jb.Choice(state, jnp.where(view.pulls % 2 == 1, rival, other))


@dataclass(frozen=True)
class Peeking(Hopeful):
    """Its score reads the trial behind the shortlist's back."""

    def select(self, state, view):
        found = view.lowest(lambda means, counts, _: jnp.cos(means + counts * view.pulls), jnp.float32(0))
        return jb.Choice(state, found.arm)


@pytest.mark.parametrize(
    ("rule", "family", "options"),
    [
        ("uniform", "bernoulli", {}),
        ("uniform", "gaussian", {"epsilon": 0.5}),
        ("eb-tci", "bernoulli", {}),
        ("eb-tci", "bernoulli", {"epsilon": 0.2}),
        ("eb-tci", "gaussian", {"budget": True}),
        ("kl-lucb", "bernoulli", {}),
        ("best-challenger", "bernoulli", {}),
        ("successive-elimination", "bernoulli", {"epsilon": 0.3}),
        ("kl-racing", "bernoulli", {}),
        ("chernoff-racing", "bernoulli", {"epsilon": 0.1}),
        ("track-and-stop", "bernoulli", {}),
        ("eb-tci", "bernoulli", {"top": 3}),
        ("eb-tci", "bernoulli", {"all_good": True, "epsilon": 0.23}),
        (Hopeful(), "bernoulli", {}),
        (Hopeful(sign=1), "bernoulli", {}),
        (Peeking(), "bernoulli", {}),
    ],
    ids=str,
)
@settings(max_examples=8)
@given(means=hard_means(), cap=st.sampled_from([ARMS, 40, 555, 20_001]), seed=st.integers(0, 99))
def test_a_shortcut_gives_the_plain_forms_very_trials(rule, family, options, means, cap, seed):
    if "all_good" in options:
        cap = min(cap, 800)
    limit = {"budget": [cap, cap + 7]} if "budget" in options else {"max_pulls": cap}
    assert agree(rule, means, family, seed=seed, **{**options, **limit})


@pytest.mark.parametrize(
    ("rule", "module", "name", "wrong", "options"),
    [
        ("eb-tci", shortlist, "_MARGIN", -0.02, {}),
        ("uniform", uniform, "_SURELY_UNDER", 1.3, {}),
        ("eb-tci", peaks, "_UNDER_ROUNDING", 1.5, {"all_good": True, "epsilon": 0.23, "max_pulls": 800}),
    ],
)
def test_a_wrong_bound_changes_the_trials(monkeypatch, rule, module, name, wrong, options):
    assert agree(rule, LADDER, **options)
    monkeypatch.setattr(traced, "_traces", compiler.Recent(8))
    monkeypatch.setattr(module, name, wrong)
    # Neither the patch nor the check of a bound against its own score is to switch the shortcut off.
    monkeypatch.setattr("jaxbandit.custom.provenance.patches", lambda owner=None: [])
    monkeypatch.setattr(shortlist, "_is_sound", lambda bounds, scores: True)
    assert not agree(rule, LADDER, **options)
