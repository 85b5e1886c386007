"""Trials that each draw their means from a table, for importance sampling and for the search."""

from typing import Any, NamedTuple, Self

import jax.numpy as jnp
from jax import Array

from jaxbandit.problem.sequential import Choice
from jaxbandit.randomness import keys

# Rewards are keyed by the number of pulls so far, which is never 1.
_COMPONENT_COUNTER = 1


class Proposal(NamedTuple):
    means: Any
    """float64 [components, arms]."""
    cumulative_shares: Any
    """float64 [components], ending at 1."""
    needed: Any
    """bool [arms]. Once a rule pulls a mask with none of these arms, its trial goes on with the true means."""
    horizon: Any
    """int32. So does any rule after this many pulls, or it could run for ever between arms that the tilt has tied."""


class Tilt(NamedTuple):
    """One trial's part of a proposal.

    A rule that has dropped every right answer has already erred. To tilt its remaining pulls, often most of them,
    would only add noise to the weight. The switch depends on the past alone, so it biases nothing for any rule.
    """

    component: Array
    means: Array
    """float64 [arms]: what the rewards follow now."""
    ended: Array
    counts: Array
    sums: Array
    """With `counts`, the trial as it was when the tilt ended."""

    @classmethod
    def start(cls, proposal: Proposal, key: Array) -> Self:
        chance = keys.uniform(keys.bits(key, _COMPONENT_COUNTER))
        component = jnp.searchsorted(proposal.cumulative_shares, chance).astype(jnp.int32)
        means = proposal.means[component]
        return cls(component, means, jnp.bool(False), jnp.zeros(len(means), jnp.int32), jnp.zeros_like(means))

    def before_pulling(
        self, proposal: Proposal, true_means: Array, choice: Choice, pulls: Array, counts: Array, sums: Array
    ) -> Self:
        ends = pulls > proposal.horizon
        if jnp.asarray(choice.pull).dtype == bool:
            ends |= choice.ready & jnp.any(choice.pull) & ~jnp.any(choice.pull & proposal.needed)
        ends &= ~self.ended
        return self._replace(
            means=jnp.where(ends, true_means, self.means),
            ended=self.ended | ends,
            counts=jnp.where(ends, counts, self.counts),
            sums=jnp.where(ends, sums, self.sums),
        )

    def statistics(self, counts: Array, sums: Array) -> Array:
        """float64 [1 + 2·arms]: the component, then the counts and the sums of the tilted rewards."""
        tilted = jnp.where(self.ended, self.counts, counts), jnp.where(self.ended, self.sums, sums)
        return jnp.concatenate([self.component[None], *tilted])
