"""The arms engine for many Bernoulli or Gaussian arms: one loop over screened contests, on a mask of the ranks."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.core.schedule import Plan
from jaxbandit.engines.elimination.engine import EliminationEngine
from jaxbandit.engines.elimination.program import History, Program, Rounds, TrialResult, Use, round_key
from jaxbandit.engines.elimination.ranking import Levels, Ranking
from jaxbandit.engines.elimination.screening import Draw, select
from jaxbandit.engines.elimination.windows import Contest, Window, contests_of, forecast
from jaxbandit.randomness import masks
from jaxbandit.randomness.fence import fence
from jaxbandit.randomness.keys import derive
from jaxbandit.randomness.round_quantiles import MOST_PULLS, RoundQuantiles
from jaxbandit.randomness.round_sums import HostArray

_MOST_CONTESTS = 200
_MOST_TABLE_BYTES = 64 * 2**20
_TABLE_BYTES_PER_WORD = 4
_BYTES_PER_ARM = 48
# Under this, a CPU's kernels are too short unless several trials run side by side, and the chunks are smaller.
_FEW_ARMS = 2**16
_SMALL_CHUNK = 64
_LARGE_CHUNK = 512
_CPU_ARMS_SIDE_BY_SIDE = 2**19
_CPU_ARMS_IN_TURN = 2**23
_MOST_CPU_TRIALS = 64


class ScreenedData(NamedTuple):
    ranking: Ranking
    arms: HostArray
    means: HostArray
    """By rank, and padded to whole chunks."""
    quantiles: RoundQuantiles
    rounds: Rounds
    contests: Contest
    """Each field is an array, with an entry for each contest."""
    windows: Window


@dataclass(frozen=True)
class ScreenedProgram(Program):
    chunks: int
    """How many chunks of arms in doubt a contest has room for."""
    chunk_size: int

    def trial(self, data: ScreenedData, key: Array) -> TrialResult:
        data = jax.tree.map(jnp.asarray, data)
        alive, history = self._run(data, key)
        saved = (data.rounds.saving * (data.rounds.arms - history.arms)).sum()
        return TrialResult.of(data.ranking, masks.lowest_place(alive).astype(jnp.int64), saved)

    def batch(self, data: ScreenedData, keys: Array) -> TrialResult:
        return jax.vmap(self.trial, in_axes=(None, 0))(data, keys)

    def history(self, data: ScreenedData, key: Array) -> History:
        return self._run(jax.tree.map(jnp.asarray, data), key)[1]

    def _run(self, data: ScreenedData, key: Array) -> tuple[Array, History]:
        words = len(data.means) // masks.WORD
        everyone = masks.first_places(data.arms, words)
        good = masks.first_places(data.ranking.good_arms, words)

        def play(alive: Array, step: tuple[Any, Window]) -> tuple[Array, History]:
            contest, window = step
            is_round = contest.pulls > 0
            contest_key = round_key(key, contest.number, jnp.where(is_round, Use.SCORES, Use.RANDOM_SET))
            score_key, tie_key = fence(derive(contest_key, jnp.arange(2)))
            entrants = jnp.where(is_round, alive, everyone)
            draw = Draw(data.quantiles, data.means, entrants, contest.pulls, contest.keep, score_key, tie_key)
            winners, cutoff, _ = select(draw, window, self.chunks, self.chunk_size)
            cutoff_mean = data.quantiles.mean(contest.pulls, cutoff)
            record = History(masks.size_of(alive), cutoff_mean, masks.size_of(winners & good))
            return jnp.where(is_round, winners, alive | winners), record

        alive, records = lax.scan(play, everyone, (data.contests, data.windows))
        # Each random set so far has put a round's record one place later.
        places = data.rounds.number + jnp.cumsum(data.rounds.random_set > 0)
        return alive, jax.tree.map(lambda column: column[places], records)


def can_screen(plan: Plan) -> bool:
    """Whether the plan's pulls can be inverted, and its tables are quick to build and small."""
    contests = contests_of(plan)
    table_bytes = _TABLE_BYTES_PER_WORD * len(contests) * plan.arms // masks.WORD
    is_small = 0 < len(contests) <= _MOST_CONTESTS and table_bytes <= _MOST_TABLE_BYTES
    return is_small and max(step.pulls for step in plan.rounds) <= MOST_PULLS


def make_screened_engine(plan: Plan, rewards: Any, levels: Levels, ranking: Ranking) -> EliminationEngine:
    """For a plan that `can_screen`, and rewards whose law has `round_scores`."""
    in_turn = plan.arms >= _FEW_ARMS
    chunk_size = _LARGE_CHUNK if in_turn else _SMALL_CHUNK
    means = np.repeat(levels.means, levels.counts)
    padded_means = np.pad(means, (0, -plan.arms % chunk_size), mode="edge")
    quantiles = rewards.law.round_scores(1, levels.means).quantiles(max(step.pulls for step in plan.rounds))
    contests = contests_of(plan)
    windows = forecast(contests, quantiles, means, len(padded_means) // masks.WORD)
    data = ScreenedData(
        ranking=ranking,
        arms=np.asarray(plan.arms),
        means=padded_means,
        quantiles=quantiles,
        rounds=Rounds.of(plan),
        contests=Contest(*np.array(contests, np.int32).T.copy()),
        windows=windows,
    )
    program = ScreenedProgram(-(-int(windows.room.max()) // chunk_size), chunk_size)
    batch = (_CPU_ARMS_IN_TURN if in_turn else _CPU_ARMS_SIDE_BY_SIDE) // plan.arms
    trial_bytes = _BYTES_PER_ARM * len(padded_means)
    return EliminationEngine("arms", plan, program, data, trial_bytes, min(max(1, batch), _MOST_CPU_TRIALS), in_turn)
