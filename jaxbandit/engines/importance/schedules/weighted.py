"""Importance sampling for schedules: the groups engine on tilted scores, with a weight for each trial."""

import dataclasses
import math
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.bandits.bandit import Bandit
from jaxbandit.core.schedule import Plan
from jaxbandit.engines.elimination.choice import groups_obstacle, make_engine
from jaxbandit.engines.elimination.engine import EliminationEngine
from jaxbandit.engines.elimination.groups import GroupsData, GroupsProgram
from jaxbandit.engines.elimination.program import DEFENSIVE_SHARE, TrialResult, is_plain, layout_of
from jaxbandit.engines.elimination.ranking import Levels
from jaxbandit.engines.importance.schedules.tuning import tune
from jaxbandit.errors import InputError


@dataclass(frozen=True)
class WeightedProgram(GroupsProgram):
    def batch(self, data: GroupsData, keys: Array) -> TrialResult:
        result, log_ratio = self.results(jax.tree.map(jnp.asarray, data), keys)
        log_mixture = jnp.logaddexp(math.log(DEFENSIVE_SHARE), math.log1p(-DEFENSIVE_SHARE) + log_ratio)
        return result._replace(log_weight=-log_mixture, plain=is_plain(keys))


def make_weighted_engine(plan: Plan, bandit: Bandit, epsilon: float, engine: str = "auto") -> EliminationEngine:
    """Like `make_engine`, but its program gives weights too. The proposal depends on the arguments alone."""
    levels = Levels.of(bandit)
    if obstacle := groups_obstacle(bandit, levels):
        raise InputError(f"importance sampling of a schedule needs groups, and {obstacle}: use --method monte-carlo")
    if engine == "arms":
        raise InputError("importance sampling of a schedule runs on the groups engine: leave out --engine arms")
    plain = make_engine(plan, bandit, epsilon, "groups" if engine == "auto" else engine)
    good_levels = int(np.count_nonzero(plain.data.good))
    tilt, rejoining_tilt = tune(plan, bandit.rewards.law, levels, good_levels)
    data = plain.data._replace(tilt=tilt, rejoining_tilt=rejoining_tilt)
    program = WeightedProgram(layout_of(data), any(step.random_set for step in plan.rounds))
    return dataclasses.replace(plain, program=program, data=data, bytes_per_trial=plain.bytes_per_trial * 2)
