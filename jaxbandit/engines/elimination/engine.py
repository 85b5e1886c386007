"""A plan and a bandit, made ready to run."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxbandit.core.algorithm import Outcome
from jaxbandit.core.schedule import Plan
from jaxbandit.engines.elimination.program import History, Program, pulls_unit
from jaxbandit.engines.runtime.tracing import Trace


class RoundRecord(NamedTuple):
    """One round of a replayed trial."""

    arms: int
    pulls: int
    """Of each arm."""
    kept: int
    cutoff_mean: float
    """The lowest empirical mean among the arms kept."""
    good_kept: int
    """How many of the arms kept are within ε of the best."""
    rejoined: int
    """How many dropped arms the random set brought back for this round."""


@partial(jax.jit, static_argnums=0)
def _history(program: Program, data: Any, key: Array) -> History:
    return program.history(data, key)


@dataclass(frozen=True, eq=False)
class EliminationEngine:
    name: str
    plan: Plan
    program: Program
    data: Any
    """The program's first argument, a pytree of NumPy arrays."""
    bytes_per_trial: int
    """Peak working memory for each trial of a batch."""
    cpu_batch: int
    """The batch size that suits one CPU core."""
    in_turn: bool = False
    """Whether a CPU runs the trials of a batch one after another, which then need the memory of one."""

    @property
    def pulls_unit(self) -> int:
        return pulls_unit(self.plan)

    @property
    def own_rewards(self) -> list[str]:
        """The names of any traces of users' code that the program draws from."""
        leaves = jax.tree.leaves(self.data, is_leaf=lambda node: isinstance(node, Trace))
        return [leaf.digest for leaf in leaves if isinstance(leaf, Trace)]

    def outcome(self, key: Array) -> Outcome:
        """One trial as a pure function of a uint64 key. Its pulls are float64 if int64 cannot hold them."""
        result = self.program.trial(jax.tree.map(jnp.asarray, self.data), key)
        number = int if self.plan.pulls < 2**63 else float
        pulls = number(self.plan.pulls) - number(self.pulls_unit) * result.saved.astype(number)
        never = jnp.zeros((), bool)
        return Outcome(result.arm, pulls, censored=never, fault=never, answer=result.arm, wrong=result.wrong)

    def replay(self, key: Array) -> list[RoundRecord]:
        if not self.plan.rounds:
            return []
        with jax.enable_x64(True):
            history = jax.device_get(_history(self.program, self.data, key))
        records, survivors = [], self.plan.arms
        for number, step in enumerate(self.plan.rounds):
            arms, cutoff, good = (column[number].item() for column in history)
            records.append(RoundRecord(arms, step.pulls, step.keep, cutoff, good, arms - survivors))
            survivors = step.keep
        return records
