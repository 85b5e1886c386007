"""Where each round's cut-off will very likely fall, and the bars that say which arms are clear of that window.

The forecast decides only how long a trial takes. The bars must be true bounds, and rest on one fact: an arm's chance
of reaching a score never rises with its rank.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from jaxbandit.core.schedule import Plan
from jaxbandit.randomness.masks import WORD
from jaxbandit.randomness.round_quantiles import Reach, RoundQuantiles
from jaxbandit.randomness.round_sums import HostArray
from jaxbandit.randomness.sliced_uniforms import DIGITS_PER_DRAW, LEADING_BITS, MOST_DRAWS

# A forecast is meant to fail with a probability under exp(−12) on each side.
_LOG_RISK = 12
# Far more than the host's chances and the device's differ by.
_MARGIN = 1e-6
_HALVINGS = 60
# For both halves of a word.
_DRAW_NANOSECONDS = 6


class Contest(NamedTuple):
    """A round, or with no pulls a random set, whose `keep` winners join the survivors. Or all of them, as arrays."""

    number: HostArray
    arms: HostArray
    pulls: HostArray
    keep: HostArray


class Window(NamedTuple):
    """Of one contest, or of all along a first axis."""

    floor: HostArray
    ceiling: HostArray
    ceiling_bars: HostArray
    """For each word of arms: one whose uniform's leading bits are under this scores above the ceiling."""
    floor_bars: HostArray
    """One whose leading bits are over this scores below the floor."""
    draws: HostArray
    """How many draws of leading bits are worth a look."""
    room: HostArray
    """The most arms that are likely to be left in doubt."""


def contests_of(plan: Plan) -> list[Contest]:
    contests = []
    for number, step in enumerate(plan.rounds):
        if step.random_set:
            contests.append(Contest(number, plan.arms, 0, step.random_set))
        contests.append(Contest(number, step.arms, step.pulls, step.keep))
    return contests


def forecast(contests: Sequence[Contest], quantiles: RoundQuantiles, means: HostArray, words: int) -> Window:
    """The windows of all the contests.

    Args:
        contests: In their order.
        quantiles: The law of the scores.
        means: Of each arm, highest first.
        words: How many words the masks have.
    """
    knots = _knots(len(means))
    # The trapezoid rule over the ranks: each knot stands for the arms about it.
    weights = np.diff(np.concatenate([[-0.5], (knots[1:] + knots[:-1]) / 2, [len(means) - 0.5]]))
    word_sizes = np.clip(len(means) - WORD * np.arange(words), 0, WORD)
    firsts = np.minimum(WORD * np.arange(words), len(means) - 1)
    knot_before = np.searchsorted(knots, firsts, side="right") - 1
    knot_after = np.searchsorted(knots, np.minimum(firsts + WORD - 1, len(means) - 1))

    survival = np.ones(len(knots))
    windows = []
    for contest in contests:
        presence = survival if contest.pulls else np.ones(len(knots))
        reach = quantiles.reach(contest.pulls, means[knots])
        span = quantiles.span(contest.pulls, means[knots])
        floor, cutoff, ceiling = _likely_cutoffs(reach, span, presence, weights, contest.keep)

        ceiling_bars = _bars(reach(ceiling) - _MARGIN)[knot_after]
        floor_bars = _bars(reach(floor) + _MARGIN)[knot_before]
        draws = _quickest_draws(contest.arms, words, quantiles.nanoseconds)
        entrants = word_sizes * np.maximum(presence[knot_before], presence[knot_after])
        doubtful = (entrants * _chances_of_doubt(ceiling_bars, floor_bars, draws)).sum()
        room = min(contest.arms, math.ceil(doubtful + _deviation(doubtful)))
        windows.append(Window(floor, ceiling, ceiling_bars, floor_bars, draws, room))

        won = presence * reach(cutoff)
        survival = won if contest.pulls else survival + (1 - survival) * won
    return Window(*map(np.array, zip(*windows, strict=True)))


def _knots(arms: int) -> HostArray:
    """Ranks from the first to the last, about √rank apart, which is what a count of that size varies by anyway."""
    return np.union1d((np.arange(2 * math.sqrt(arms - 1)) ** 2 // 4).astype(np.int64), [arms - 1])


def _likely_cutoffs(
    reach: Reach, span: tuple[float, float], presence: HostArray, weights: HostArray, keep: int
) -> tuple[float, float, float]:
    """A score that is very likely under the cut-off, a typical cut-off, and a score that is very likely over it."""

    def enough_reach(score: float, side: int) -> bool:
        chances = presence * reach(score)
        # The knots can miscount by about half the distance between two of them.
        error = _deviation((weights * chances * (1 - chances)).sum()) + math.sqrt(keep) / 2
        return (weights * chances).sum() + side * error >= keep

    floor, _ = _bisect(lambda score: enough_reach(score, -1), *span)
    cutoff, _ = _bisect(lambda score: enough_reach(score, 0), *span)
    _, ceiling = _bisect(lambda score: enough_reach(score, 1), *span)
    return floor, cutoff, ceiling


def _deviation(variance: float) -> float:
    """How far a count of independent events can stray to one side, by Bernstein's inequality."""
    return _LOG_RISK / 3 + math.sqrt(_LOG_RISK**2 / 9 + 2 * _LOG_RISK * variance)


def _bisect(holds: Callable[[float], bool], low: float, high: float) -> tuple[float, float]:
    """Close scores on both sides of where `holds` ceases to."""
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        if holds(middle):
            low = middle
        else:
            high = middle
    return low, high


def _quickest_draws(arms: int, words: int, score_nanoseconds: int) -> int:
    """Each draw takes time for every word, and spares most of the arms that the one before left in doubt needlessly."""

    def nanoseconds(draws: int) -> float:
        return draws * words * _DRAW_NANOSECONDS + arms * score_nanoseconds / 2 ** (DIGITS_PER_DRAW * draws)

    return min(range(MOST_DRAWS + 1), key=nanoseconds)


def _chances_of_doubt(ceiling_bars: HostArray, floor_bars: HostArray, draws: int) -> HostArray:
    unseen_bits = LEADING_BITS - DIGITS_PER_DRAW * draws
    return ((floor_bars >> unseen_bits) - (ceiling_bars >> unseen_bits) + 1) / 2 ** (DIGITS_PER_DRAW * draws)


def _bars(chances: HostArray) -> HostArray:
    """The leading bits of each chance."""
    return np.clip(np.floor(chances * 2**LEADING_BITS), 0, 2**LEADING_BITS - 1).astype(np.int16)
