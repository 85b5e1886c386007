"""Tunes a tilt on the host, with no sampling.

Each arm gets the law that its score has given that the trial errs: its true law times the risk of error at that score.
The risks come from a backward recursion over the rounds and the states. So every way to err, in whichever rounds the
good arms fall and whether they sink, lose a draw or are passed by bad arms, is proposed about as often as it matters.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from jaxbandit.core.schedule import Plan
from jaxbandit.engines.elimination.ranking import Levels
from jaxbandit.engines.elimination.tilt import AIMS, CELLS, DROP_BELOW, SPARE, Tilt
from jaxbandit.engines.elimination.tilt_rejoining import RejoiningTilt
from jaxbandit.engines.importance.schedules import factors
from jaxbandit.engines.importance.schedules.cells import TINY, Cells, Edges, Pool, cell_edges, cutoff_marks
from jaxbandit.engines.importance.schedules.crowd import Bands, usual_survival
from jaxbandit.engines.importance.schedules.random_set import Moves, RandomSetModel
from jaxbandit.engines.importance.schedules.round import Risks, RoundModel
from jaxbandit.engines.importance.schedules.states import MAX_STATES, States
from jaxbandit.randomness.round_scores import Scores
from jaxbandit.randomness.round_sums import HostArray
from jaxbandit.randomness.round_tails import pad_rounds

_MOST_BANDS = 16
# The work grows as the bands times the rounds times the square of the states.
_WORK_FOR_BANDS = 4096
# Similar problems then share a compilation.
_LEAST_ROWS = 256


class _Contest(NamedTuple):
    """One round, as it usually goes."""

    scores: Scores
    edges: Edges
    crowd: HostArray
    """The mean number of arms of each level, with 0 for the tracked ones."""


def tune(plan: Plan, family: Any, levels: Levels, good_levels: int) -> tuple[Tilt, RejoiningTilt | None]:
    if good_levels == len(levels.means):
        good_levels = 0  # No trial can err, so nothing is tracked or tilted.
    states = States.of(levels.counts, good_levels, len(plan.rounds))
    tilt, moves = _no_tilt(plan, family, levels, states), {}
    totals, band_of_level = levels.counts[: states.tracked], tilt.kinds - states.tracked
    contests = list(_contests(plan, family, levels, good_levels, states)) if good_levels else []
    risks = (states.counts[:, :good_levels].sum(axis=1) == 0).astype(float)
    for number, contest in reversed(list(enumerate(contests))):
        step, bands = plan.rounds[number], Bands.of(contest.crowd, levels.counts, band_of_level)
        shares = np.vstack([np.eye(states.tracked, len(levels.means)), bands.shares])
        cells = Cells.of(contest.scores, contest.edges).mixed(shares)
        model, starts = RoundModel(cells, states, good_levels, bands, step.keep), states.counts if number else [totals]
        if number and step.random_set:
            random_set = RandomSetModel(states, plan.arms, plan.rounds[number - 1].keep, step.random_set)
            moves[number], by_state = _after_random_set(random_set, model, risks)
            risks = moves[number].risks
        else:
            by_state = _stacked([model.risks(present, step.arms, risks) for present in starts])
            risks = by_state.cutoffs.sum(axis=(0, 2))
        counts = np.concatenate([np.minimum(totals, step.arms), bands.counts(step.arms)])
        _set_round(tilt, number, contest, cells, counts, by_state)
    has_sets = any(step.random_set for step in plan.rounds)
    return tilt, _rejoining_tilt(plan, levels, states, moves) if has_sets and good_levels else None


def _after_random_set(random_set: RandomSetModel, model: RoundModel, later: HostArray) -> tuple[Moves, Risks]:
    """The set's tilt, and each state's risks in the next round, mixed over the numbers of arms that errors have."""
    nodes = random_set.nodes.tolist()
    rows = [_stacked([model.risks(present, arms, later) for arms in nodes]) for present in model.states.counts]
    totals = np.array([row.cutoffs.sum(axis=(0, 2)) for row in rows])
    moves = random_set.moves(totals)
    weights = moves.node_weights / np.maximum(totals, TINY)
    mixed = [Risks(*(np.tensordot(mix, part, (0, 1)) for part in row)) for mix, row in zip(weights, rows, strict=True)]
    return moves, _stacked(mixed)


def _stacked(risks: list[Risks]) -> Risks:
    """Along a new second axis."""
    return Risks(*(np.stack(parts, axis=1) for parts in zip(*risks, strict=True)))


def _no_tilt(plan: Plan, family: Any, levels: Levels, states: States) -> Tilt:
    rounds, crowd_levels = len(plan.rounds), len(levels.means) - states.tracked
    bands = max(1, min(crowd_levels, _MOST_BANDS, _WORK_FOR_BANDS // max(1, rounds * len(states.counts) ** 2)))
    kinds, cells = states.tracked + bands, pad_rounds(np.ones(rounds, np.int32))
    rows = _padded(rounds * len(states.counts) * kinds)
    return Tilt(
        cells=cells,
        edges=np.zeros((len(cells), CELLS), np.int64 if family.is_discrete else float),
        lots=np.zeros((2, len(cells), CELLS)) if family.is_discrete else None,
        factors=np.ones((len(AIMS), rows, CELLS)),
        log_odds=np.zeros((rows, CELLS)),
        first_rows=pad_rounds(np.arange(rounds, dtype=np.int64) * len(states.counts) * kinds),
        strides=np.pad(states.strides * kinds, (0, crowd_levels)),
        kinds=np.append(np.arange(states.tracked), states.tracked + np.arange(crowd_levels) * bands // crowd_levels),
    )


def _contests(plan: Plan, family: Any, levels: Levels, good_levels: int, states: States) -> Iterator[_Contest]:
    """The crowd's mixture is that of a contest without the tracked arms."""
    ranks = np.arange(len(levels.means))
    good, everyone = levels.counts * (ranks < good_levels), levels.counts * (ranks >= states.tracked).astype(float)
    rivals = levels.counts * ((ranks >= good_levels) & (ranks < states.tracked))
    tracked_pools = [Pool(pool, cutoff_marks(1, pool.sum())) for pool in (good, rivals) if pool.any()]
    crowd = everyone
    for step in plan.rounds:
        crowd = crowd + np.maximum(everyone - crowd, 0) * (step.random_set / plan.arms)
        scores = family.round_scores(step.pulls, levels.means)
        # The tracked arms can take places from the crowd on either side of the cut-off.
        margin = int(states.counts[-1].sum())
        kept, dropped = step.keep - margin, crowd.sum() - step.keep - margin
        last_kept = min(int(np.searchsorted(np.cumsum(crowd), step.keep)), len(crowd) - 1)
        anchors = [0, good_levels - 1, good_levels, last_kept]
        pools = [*tracked_pools, Pool(crowd, cutoff_marks(kept, dropped))]
        edges = cell_edges(scores, anchors, pools)
        survival = np.ones(len(crowd))
        if np.count_nonzero(crowd) > 1 and step.keep < crowd.sum():
            survival = np.minimum(usual_survival(Cells.of(scores, edges), crowd, step.keep), 1)
            # Unlike arms hold the cut-off in a narrower range than equal ones do.
            variance = max(1, crowd @ (survival * (1 - survival)))
            if (narrowing := math.sqrt(variance / (step.keep * (1 - step.keep / crowd.sum())))) < 0.5:
                marks = cutoff_marks(step.keep, crowd.sum() - step.keep, narrowing)
                edges = cell_edges(scores, anchors, [*pools, Pool(crowd, marks)])
        yield _Contest(scores, edges, crowd)
        crowd = crowd * survival * min(1, step.keep / (crowd @ survival))


def _set_round(tilt: Tilt, number: int, contest: _Contest, cells: Cells, counts: HostArray, risks: Risks) -> None:
    """Fills in one round from the risks, whose second axis is the state. Each kind has up to `counts` arms."""
    by_aim, by_cell = risks.cutoffs.sum(axis=-1), factors.relative_risks(cells.inside, risks.by_cell, counts)
    arms = (by_aim / np.maximum(by_aim.sum(axis=0), TINY))[..., None] * counts
    starts = factors.telling_starts(cells.inside, by_cell, arms)
    edges, used = Edges(*(part[starts[1:] - 1] for part in contest.edges)), len(starts)
    tilt.cells[number], tilt.edges[number, 1:used] = used, contest.scores.thresholds(edges.scores)
    if tilt.lots is not None:
        tilt.lots[:, number, 1:used] = edges.shares
    dropping, log_odds = factors.dropping_factors(cells, Risks(*(part[1] for part in risks)), starts)
    # Steering arms that have no part in the error would only add noise.
    dropping = np.where((by_cell[1] == 1).all(axis=-1, keepdims=True), 1, dropping)
    log_odds[:, 0] = np.log(by_aim[1] + TINY) - np.log(by_aim[0] + TINY)
    rows = slice(tilt.first_rows[number], tilt.first_rows[number] + arms[0].size)
    tilt.factors[SPARE, rows, :used] = factors.sparing_factors(cells.inside, by_cell[0], starts).reshape(-1, used)
    tilt.factors[DROP_BELOW:, rows, :used] = dropping.reshape(2, -1, used)
    tilt.log_odds[rows, :used] = np.repeat(log_odds, len(counts), axis=0)


def _rejoining_tilt(plan: Plan, levels: Levels, states: States, moves: dict[int, Moves]) -> RejoiningTilt:
    """The first rows leave each state as it is, and serve the rounds in which no arm can come back."""
    count = len(states.counts)
    rows, crowd_levels = _padded(count * (len(moves) + 1)), len(levels.means) - states.tracked
    chances, favours = np.zeros((2, rows, MAX_STATES)), np.ones((rows, MAX_STATES))
    chances[:, :count, :count], first_rows = np.eye(count), np.zeros(len(plan.rounds), np.int64)
    for place, (number, each) in enumerate(moves.items(), start=1):
        first_rows[number], block = place * count, slice(place * count, (place + 1) * count)
        chances[:, block, :count], favours[block, :count] = [each.true, each.tilted], each.favours
    cumulative, (log_true, log_tilted) = np.cumsum(chances, axis=2), np.log(np.where(chances > 0, chances, TINY))
    return RejoiningTilt(
        cumulative=cumulative / np.maximum(cumulative[..., -1:], TINY),
        log_ratios=log_tilted - log_true,
        favours=favours,
        first_rows=pad_rounds(first_rows),
        strides=np.pad(states.strides, (0, crowd_levels)),
        counts=np.pad(states.counts.T, [(0, crowd_levels), (0, MAX_STATES - count)]),
    )


def _padded(rows: int) -> int:
    return max(_LEAST_ROWS, 1 << rows.bit_length())
