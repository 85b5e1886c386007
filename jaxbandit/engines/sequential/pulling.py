"""What a rule's choice adds to its trial."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxbandit.core.model import Model
from jaxbandit.core.rewards import Rewards, add_up, as_reward
from jaxbandit.core.rule import Choice
from jaxbandit.randomness import keys


class Draw(NamedTuple):
    counts: Array
    totals: Any
    """For each arm, the sum of its rewards and those of the model's summaries."""
    pulls: Array
    arms_exist: Array | bool = True


@dataclass(frozen=True)
class Arms:
    rewards: Rewards
    model: Model
    means: Array

    def pull_each(self, key: Array, step: Array | int) -> Any:
        """The totals of one pull of every arm."""
        arms = jnp.arange(len(self.means), dtype=jnp.int32)
        bits = keys.bits(key, step, arms)
        if self.rewards.law:
            return self._totals(self.rewards.draw(bits, arms, self.means), jax.vmap(self.model.summarise))
        return jax.vmap(self._pull)(bits, arms, self.means)

    def pull(self, key: Array, step: Array, choice: Choice) -> Draw:
        arms, pull = jnp.arange(len(self.means), dtype=jnp.int32), jnp.asarray(choice.pull)
        if choice.repeat is not None:
            # Anything past the int32 range is past the cap too.
            most = jnp.iinfo(jnp.int32).max
            counts = jnp.where(pull, jnp.clip(jnp.asarray(choice.repeat, jnp.float64), 0, most).astype(jnp.int32), 0)
            totals = self._pull_many(keys.bits(key, step, arms), arms, jnp.maximum(counts, 1))
            return Draw(
                counts, only(counts > 0, totals), jnp.minimum(jnp.sum(counts, dtype=jnp.int64), most).astype(jnp.int32)
            )
        if pull.dtype == bool:
            return Draw(pull.astype(jnp.int32), only(pull, self.pull_each(key, step)), jnp.sum(pull, dtype=jnp.int32))
        draws = []
        for slot, arm in enumerate([pull] if pull.ndim == 0 else pull):
            totals = jax.tree.map(
                lambda total: total[None], self._pull(keys.bits(key, step, slot), arm, self.means[arm])
            )
            draws.append(((arms == arm).astype(jnp.int32), only(arms == arm, totals)))
        counts, totals = jax.tree.map(lambda *each: functools.reduce(jnp.add, each), *draws)
        return Draw(counts, totals, jnp.int32(len(draws)), jnp.all((pull >= 0) & (pull < len(arms))))

    def _pull(self, bits: Array, arm: Array, mean: Array) -> Any:
        return self._totals(as_reward(self.rewards.draw(bits, arm, mean)), self.model.summarise)

    def _pull_many(self, bits: Array, arms: Array, pulls: Array) -> Any:
        if jax.tree.leaves(jax.eval_shape(self.model.summarise, self.means[0])):
            one_by_one = jax.vmap(lambda key, arm, mean, n: add_up(lambda bits: self._pull(bits, arm, mean), key, n))
            return one_by_one(bits, arms, self.means, pulls)
        total = (
            self.rewards.draw_total
            if self.rewards.law
            else jax.vmap(lambda *each: as_reward(self.rewards.draw_total(*each)))
        )
        return self._totals(total(bits, arms, self.means, pulls), jax.vmap(self.model.summarise))

    def _totals(self, drawn: Array, summarise: Callable[[Array], Any]) -> Any:
        return drawn, jax.tree.map(lambda each: jnp.asarray(each, jnp.float64), summarise(drawn / self.rewards.units))


def only(mask: Array, totals: Any) -> Any:
    """Zero for the arms outside the mask."""
    return jax.tree.map(
        lambda total: jnp.where(mask.reshape(mask.shape + (1,) * (total.ndim - mask.ndim)), total, 0), totals
    )
