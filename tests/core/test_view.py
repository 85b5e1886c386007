"""Everyday JAX inside a user's rule."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jaxbandit as jb
from jaxbandit.randomness import keys

pytestmark = pytest.mark.usefixtures("unoptimised")

BANDIT = jb.Bandit([0.7, 0.5, 0.3])


def assert_shares(rule, expected, backend="kernel"):
    """Each of 20 pulls after the opening ones picks an arm independently."""
    result = jb.simulate(rule, BANDIT, budget=23, trials=1000, backend=backend)
    shares, expected = (np.array(result.tally.arm_pulls) - 1000) / 20_000, np.array(expected)
    assert np.all(np.abs(shares - expected) <= 4 * np.sqrt(expected * (1 - expected) / 20_000))


def test_choices_and_costs_work_inside_a_branch_and_after_it():
    class Branching(jb.SamplingRule):
        def select(self, state, view):
            def tied():
                return view.argmin(jnp.array([1.0, 0.0, 0.0]) + 0 * view.costs(view.sums + 1).least)

            inside = lax.cond(view.pulls > 0, tied, lambda: view.argmax(jb.evidence_against(view)))
            return jb.Choice(state, jnp.where(view.argmin(jnp.zeros(2)) == 0, inside, 0))

    assert_shares(Branching(), [0.5, 0.25, 0.25])


@pytest.mark.parametrize(
    "draw", [lambda view: (view.random_bits() % 3).astype(int), lambda view: view.random_arm(view.counts > 0)]
)
def test_draws_are_fresh_after_an_idle_step(draw):
    class Rejecting(jb.SamplingRule):
        def select(self, state, view):
            arm = draw(view)
            return jb.Choice(state, arm, ready=arm != 1)

    assert_shares(Rejecting(), [0.5, 0, 0.5])


@dataclass(frozen=True)
class Drawing(jb.SamplingRule):
    shares: jax.Array = None

    def init(self, view):
        return {"key": keys.to_jax_key(view.random_bits())}

    def select(self, state, view):
        key, now = jax.random.split(state["key"])
        return jb.Choice({"key": key}, jax.random.choice(now, view.arms, p=self.shares))


@pytest.mark.parametrize("backend", ["kernel", "xla"])
def test_an_array_as_a_field_and_a_key_in_the_state(backend):
    assert_shares(Drawing(shares=jnp.array([0.2, 0.7, 0.1])), [0.2, 0.7, 0.1], backend)


def test_a_part_is_a_pytree_of_its_arrays():
    rule = Drawing(jb.LogLog(3), jnp.ones(3), stopping="elimination")
    doubled = jax.jit(lambda rule: jax.tree.map(lambda leaf: 2 * leaf, rule))(rule)
    assert (len(jax.tree.leaves(rule)), doubled.shares.tolist()) == (1, [2, 2, 2])
    assert (doubled.threshold, doubled.stopping) == (jb.LogLog(3), "elimination")
    assert jax.vmap(lambda rule: rule.shares * rule.threshold.c)(rule).tolist() == [3, 3, 3]


def test_a_rule_can_print(capfd):
    class Talking(jb.Uniform):
        def select(self, state, view):
            jax.debug.print("t={}", view.pulls)
            return super().select(state, view)

    jb.simulate(Talking(), BANDIT, 1e-9, trials=1, max_pulls=5)
    assert {"t=3", "t=4", "t=5"} <= set(capfd.readouterr().out.split())


def test_trial_keys_can_be_mapped_without_64_bits():
    expected = np.stack([jax.random.key_data(jb.trial_key(2**63 + 5, number)) for number in range(3)])
    for made in (
        jax.jit(jax.vmap(lambda i: jb.trial_key(2**63 + 5, i)))(jnp.arange(3)),
        jb.trial_key(2**63 + 5, [0, 1, 2]),
    ):
        np.testing.assert_array_equal(jax.random.key_data(made), expected)
