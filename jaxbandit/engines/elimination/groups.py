"""The groups engine: arms with one mean are exchangeable, so a trial follows only how many of each are left.

A round bisects on the cut-off score. Each step splits the arms that are still in doubt with a conditional binomial for
each level, and arms tied at the cut-off share the last places hypergeometrically.
Counts have shape [levels, lanes], with one lane for each trial, because the last axis is the one that vectorises.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.core.schedule import Plan
from jaxbandit.engines.elimination.engine import EliminationEngine
from jaxbandit.engines.elimination.program import History, Program, Rounds, TrialResult, Use, round_key
from jaxbandit.engines.elimination.ranking import Levels, Ranking, starts_of
from jaxbandit.engines.elimination.tilt import Descent, Tilt, as_chances, is_plain, log_weight, split_log_ratio
from jaxbandit.engines.elimination.tilt_rejoining import RejoiningTilt
from jaxbandit.randomness.hypergeometric import Urn, hypergeometric
from jaxbandit.randomness.keys import bits, derive
from jaxbandit.randomness.rejection import PENDING, until_accepted
from jaxbandit.randomness.round_sums import HostArray
from jaxbandit.randomness.round_tails import EMPTY_TAIL, RoundTails, mass_between, pad_rounds

MAX_LEVELS = 10_000
_BYTES_PER_LEVEL = 512
_CPU_COUNTS_PER_BATCH = 1024


class GroupsData(NamedTuple):
    ranking: Ranking
    counts: HostArray
    first_ranks: HostArray
    round_count: HostArray
    rounds: Rounds
    tails: RoundTails
    tilt: Tilt | None = None
    """For importance sampling."""
    rejoining_tilt: RejoiningTilt | None = None

    @property
    def good(self) -> HostArray:
        """Whether each level is within ε of the best, shape [levels, 1]."""
        return (self.first_ranks < self.ranking.good_arms)[:, None]


class Progress(NamedTuple):
    counts: Array
    saved: Array
    log_ratio: Array
    """Of the tilted likelihood to the true one."""
    history: History
    """Of the first lane."""


class Bracket(NamedTuple):
    """The urn's undecided arms have scores in [low, high), and the last arm to be kept is one of them."""

    step: Array
    urn: Urn
    low: Array
    high: Array
    low_tail: Array
    high_tail: Array
    descent: Descent | None


@dataclass(frozen=True)
class GroupsProgram(Program):
    rejoins: bool

    def trial(self, data: GroupsData, key: Array) -> TrialResult:
        return jax.tree.map(lambda part: part[0], self.batch(data, key[None]))

    def batch(self, data: GroupsData, keys: Array) -> TrialResult:
        data = jax.tree.map(jnp.asarray, data)
        counts, saved, log_ratio, _ = self._run(data, keys, find_cutoffs=False)
        best = jnp.where(counts > 0, jnp.arange(len(counts))[:, None], len(counts)).min(axis=0)
        rank = data.first_ranks[best] + _uniform_below(derive(keys, 0, Use.ANSWER), data.counts[best])
        result = TrialResult.of(data.ranking, rank, saved)
        return result._replace(log_weight=log_weight(log_ratio), plain=is_plain(keys)) if data.tilt else result

    def history(self, data: GroupsData, key: Array) -> History:
        return self._run(jax.tree.map(jnp.asarray, data), key[None], find_cutoffs=True).history

    def _run(self, data: GroupsData, keys: Array, find_cutoffs: bool) -> Progress:
        everyone = jnp.broadcast_to(data.counts[:, None], (len(data.counts), len(keys)))
        plain = is_plain(keys)

        def play(number: Array, progress: Progress) -> Progress:
            step, counts = Rounds(*(column[number] for column in data.rounds)), progress.counts
            set_keys, log_ratio = round_key(keys, number, Use.RANDOM_SET), progress.log_ratio
            if data.rejoining_tilt:
                counts, change = data.rejoining_tilt.rejoin(set_keys, number, counts, everyone, step.random_set, plain)
                log_ratio += change
            elif self.rejoins:
                counts = _rejoin(set_keys, counts, everyone, step.random_set)
            descent = data.tilt.descend(round_key(keys, number, Use.AIM), number, counts) if data.tilt else None
            found = _bisect(round_key(keys, number, Use.SCORES), data, step, counts, descent, plain, find_cutoffs)
            arms, kept = counts.sum(axis=0), found.urn.result
            record = History(arms, data.tails.mean(number, found.low), jnp.where(data.good, kept, 0).sum(axis=0))
            history = jax.tree.map(lambda column, part: column.at[number].set(part[0]), progress.history, record)
            log_ratio += found.descent.log_ratio if found.descent else 0
            return Progress(kept, progress.saved + step.saving * (step.arms - arms), log_ratio, history)

        blank = jnp.zeros_like(data.rounds.number)
        history = History(blank, blank.astype(jnp.float64), blank)
        start = Progress(everyone, jnp.zeros(len(keys), jnp.int64), jnp.zeros(len(keys), jnp.float64), history)
        return lax.fori_loop(0, data.round_count, play, start)


def _bisect(
    keys: Array, data: GroupsData, step: Rounds, counts: Array, descent: Descent | None, plain: Array, find_cutoff: bool
) -> Bracket:
    """Splits the arms until the survivors are settled and, if `find_cutoff`, until the cut-off is known too."""
    tails, tilt = data.tails, data.tilt

    def is_open(bracket: Bracket) -> Array:
        divisible = tails.middle(step.number, bracket.low, bracket.high) > bracket.low
        return ~bracket.urn.settled | (divisible & find_cutoff)

    def halve(bracket: Bracket) -> Bracket:
        middle, active = tails.middle(step.number, bracket.low, bracket.high), is_open(bracket)
        descent = bracket.descent
        if tilt and descent:
            divisible = descent.between_cells | (middle > bracket.low)
            middle, bound, tail = descent.cut(tilt, tails, step.number, middle)
        else:
            divisible, bound, tail = middle > bracket.low, middle, tails.tail(step.number, middle)
        odds = mass_between(tail, bracket.high_tail), mass_between(bracket.low_tail, tail)
        # Where the bracket cannot be halved its arms are tied, and the split is blind to their level.
        ahead, behind = (jnp.where(divisible[None], *pair) for pair in zip(odds, bracket.urn.blind_odds, strict=True))
        tilted, aim = ahead, None
        if tilt and descent:
            aim = descent.aim(tilt, jnp.any(data.good & (bracket.urn.undecided > 0), axis=0))
            ahead, behind = as_chances(ahead, behind)
            tilted = jnp.where(plain[None], ahead, ahead * aim.factor)
        urn, among_ahead = bracket.urn.split(keys, bracket.step, tilted, behind, active)
        raised, lowered = divisible & among_ahead, divisible & active & ~among_ahead
        if descent and aim:
            leaders = urn.leaders_since(bracket.urn, among_ahead)
            log_ratios = split_log_ratio(aim.factors, ahead, behind, leaders, bracket.urn.undecided)
            descent = descent.after(aim, active, raised, lowered, log_ratios)
        return Bracket(
            bracket.step + 1,
            urn,
            low=jnp.where(raised, middle, bracket.low),
            high=jnp.where(lowered, bound, bracket.high),
            low_tail=jnp.where(raised[None], tail, bracket.low_tail),
            high_tail=jnp.where(lowered[None], tail, bracket.high_tail),
            descent=descent,
        )

    low, high = (jnp.broadcast_to(end, keys.shape) for end in tails.span(step.number))
    empty = jnp.full(counts.shape, EMPTY_TAIL, jnp.float64)
    start = Bracket(jnp.uint32(0), Urn.of(counts, step.keep), low, high, -empty, empty, descent)
    return lax.while_loop(lambda bracket: jnp.any(is_open(bracket)), halve, start)


def _rejoin(keys: Array, counts: Array, everyone: Array, size: Array) -> Array:
    """Adds the dropped arms of a random set. Those of it that are still in play form one more colour."""
    colours = jnp.concatenate([everyone - counts, counts.sum(axis=0, keepdims=True)])
    return counts + hypergeometric(keys, colours, size)[:-1]


def _uniform_below(keys: Array, limits: Array) -> Array:
    spare_bits = lax.clz(limits).astype(jnp.uint64)

    def attempt(number: Array) -> Array:
        value = (bits(keys, number) >> spare_bits).astype(jnp.int64)
        return jnp.where(value < limits, value, PENDING)

    return until_accepted(attempt, jnp.where(limits > 1, PENDING, jnp.zeros_like(limits)))


def make_groups_engine(plan: Plan, rewards: Any, levels: Levels, ranking: Ranking) -> EliminationEngine:
    tails = rewards.law.round_tails([step.pulls for step in plan.rounds], levels.means)
    first_ranks, rounds = starts_of(levels.counts), Rounds(*map(pad_rounds, Rounds.of(plan)))
    data = GroupsData(ranking, levels.counts, first_ranks, np.asarray(len(plan.rounds), np.int64), rounds, tails)
    program = GroupsProgram(any(step.random_set for step in plan.rounds))
    batch = max(1, _CPU_COUNTS_PER_BATCH // len(levels.counts))
    return EliminationEngine("groups", plan, program, data, _BYTES_PER_LEVEL * (len(levels.counts) + 1), batch)
