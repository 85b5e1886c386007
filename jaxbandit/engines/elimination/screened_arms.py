"""The arms engine for many Bernoulli or Gaussian arms: one loop over screened contests, on a mask of the ranks.

The plan is a run-time value and every array is padded to one of a few sizes, so similar problems share a compilation.
"""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.core.rewards import Rewards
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
_CONTESTS_MULTIPLE = 8
# Up to this, a CPU's kernels are too short unless several trials run side by side, and the chunks are smaller.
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
    contest_count: HostArray
    contests: Contest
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
        is_round = data.contests.pulls > 0
        contest_keys = round_key(key, data.contests.number, jnp.where(is_round, Use.SCORES, Use.RANDOM_SET))
        score_keys, tie_keys = fence(derive(contest_keys[None], jnp.arange(2)[:, None]))

        def play(turn: Array, state: tuple[Array, History]) -> tuple[Array, History]:
            alive, records = state
            contest, window = jax.tree.map(lambda column: column[turn], (data.contests, data.windows))
            draw = Draw(
                quantiles=data.quantiles,
                means=data.means,
                entrants=jnp.where(is_round[turn], alive, everyone),
                pulls=contest.pulls,
                keep=contest.keep,
                score_key=score_keys[turn],
                tie_key=tie_keys[turn],
            )
            winners, cutoff, _ = select(draw, window, self.chunks, self.chunk_size)
            cutoff_mean = data.quantiles.mean(contest.pulls, cutoff)
            record = History(masks.size_of(alive), cutoff_mean, masks.size_of(winners & good))
            records = jax.tree.map(lambda column, part: column.at[turn].set(part), records, record)
            return jnp.where(is_round[turn], winners, alive | winners), records

        blank = jnp.zeros(len(is_round), jnp.int32)
        start = everyone, History(blank, blank.astype(jnp.float64), blank)
        alive, records = lax.fori_loop(0, data.contest_count, play, start)
        # Each random set so far has put a round's record one place later.
        places = data.rounds.number + jnp.cumsum(data.rounds.random_set > 0)
        return alive, jax.tree.map(lambda column: column[places], records)


def can_screen(plan: Plan) -> bool:
    """Whether the plan's pulls can be inverted, and its tables are quick to build and small."""
    contests = contests_of(plan)
    table_bytes = _TABLE_BYTES_PER_WORD * _padded_count(len(contests)) * _standard_size(plan.arms) // masks.WORD
    is_small = 0 < len(contests) <= _MOST_CONTESTS and table_bytes <= _MOST_TABLE_BYTES
    return is_small and max(step.pulls for step in plan.rounds) <= MOST_PULLS


def make_screened_engine(plan: Plan, rewards: Rewards, levels: Levels, ranking: Ranking) -> EliminationEngine:
    """For a plan that `can_screen`, and rewards whose law has `round_scores`."""
    assert rewards.law
    assert rewards.law.round_scores
    size = _standard_size(plan.arms)
    in_turn = size > _FEW_ARMS
    chunk_size = _LARGE_CHUNK if in_turn else _SMALL_CHUNK
    size += -size % chunk_size
    means = np.repeat(levels.means, levels.counts)
    quantiles = rewards.law.round_scores(1, levels.means).quantiles(max(step.pulls for step in plan.rounds))
    contests = contests_of(plan)
    windows = forecast(contests, quantiles, means, size // masks.WORD)

    def pad(column: HostArray) -> HostArray:
        extra = _padded_count(len(contests)) - len(column)
        return np.pad(column, [(0, extra)] + [(0, 0)] * (column.ndim - 1))

    data = ScreenedData(
        ranking=ranking.padded(_standard_size(len(ranking.first_ranks))),
        arms=np.asarray(plan.arms),
        means=np.pad(means, (0, size - plan.arms), mode="edge"),
        quantiles=quantiles,
        rounds=Rounds(*map(pad, Rounds.of(plan))),
        contest_count=np.asarray(len(contests)),
        contests=Contest(*map(pad, np.array(contests, np.int32).T)),
        windows=Window(*map(pad, windows)),
    )
    needed_chunks = -(-int(windows.room.max()) // chunk_size)
    program = ScreenedProgram(1 << (needed_chunks - 1).bit_length(), chunk_size)
    batch = (_CPU_ARMS_IN_TURN if in_turn else _CPU_ARMS_SIDE_BY_SIDE) // size
    batch = min(max(1, batch), _MOST_CPU_TRIALS)
    return EliminationEngine("arms", plan, program, data, _BYTES_PER_ARM * size, batch, in_turn)


def _standard_size(size: int) -> int:
    """Rounded up to three binary digits, which adds under a quarter."""
    unit = 1 << max(0, size.bit_length() - 3)
    return size + -size % unit


def _padded_count(contests: int) -> int:
    return contests + -contests % _CONTESTS_MULTIPLE
