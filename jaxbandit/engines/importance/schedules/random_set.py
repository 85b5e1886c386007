"""Tunes the tilt of a random set: which tracked arms it brings back, and how many of the crowd."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from jaxbandit.engines.importance.schedules.cells import TINY
from jaxbandit.engines.importance.schedules.states import States
from jaxbandit.randomness.round_scores import deviance
from jaxbandit.randomness.round_sums import HostArray

# In standard deviations of the number that rejoin. More rivals mean more risk, so the high side matters.
_NODES = np.array([-2, 0, 1.5, 3, 5, 8, 13, 21])
_BELOW, _ABOVE = 8, 37
_TRUE_SHARE = 0.01
# The tilt leaves this many arms to chance on average, so that it rules out no overlap.
_LEAST_DOUBT = 0.25


class Moves(NamedTuple):
    """Between states, shape [before, after]."""

    true: HostArray
    tilted: HostArray
    favours: HostArray
    risks: HostArray
    """Of each state before the set."""
    node_weights: HostArray
    """How much each of `RandomSetModel.nodes` counts in the errors from each state after the set."""


class RandomSetModel:
    def __init__(self, states: States, arms: int, survivors: int, size: int) -> None:
        self.states, self.arms, self.survivors, self.size = states, arms, survivors, size
        least, most = max(0, size - survivors), min(size, arms - survivors)
        mean = size * (arms - survivors) / arms
        deviation = max(1, math.sqrt(mean * (arms - size) / arms * survivors / arms))
        reach = _ABOVE * deviation + states.counts[-1].sum()
        low, high = max(least, int(mean - _BELOW * deviation)), min(most, int(mean + reach))
        self.rejoined = np.arange(low, high + 1, max(1, int(deviation / 2)))
        nodes = np.append(np.rint(mean + _NODES * deviation), [low, low + 1] if low == least else [])
        self.nodes = survivors + np.unique(np.clip(nodes, least, most)).astype(np.int64)
        """The numbers of arms at which the round is worked out."""

    def moves(self, node_risks: HostArray) -> Moves:
        """From the round's risk for each state and node."""
        true, sizes = self._true_moves(), self.states.counts.sum(axis=1).tolist()
        hats = np.array([np.interp(self.survivors + self.rejoined, self.nodes, hat) for hat in np.eye(len(self.nodes))])
        risks = np.exp(np.log(np.maximum(node_risks, TINY)) @ hats)
        errs, favours, node_weights = np.zeros_like(true), np.ones_like(true), np.zeros_like(node_risks)
        crowd_law = cache(self._crowd_law)
        for before, after in np.argwhere(true).tolist():
            table, law = crowd_law(sizes[before], sizes[after] - sizes[before])
            if (risk := law @ risks[after]) > 0:
                given_error = law * risks[after] / risk
                errs[before, after] = true[before, after] * risk
                favours[before, after] = _favour(table, (given_error - law) @ (self.rejoined - self.rejoined[0]))
                node_weights[after] += hats @ given_error
        tilted = errs / np.maximum(errs.sum(axis=1, keepdims=True), TINY) + _TRUE_SHARE * true
        return Moves(true, tilted / tilted.sum(axis=1, keepdims=True), favours, errs.sum(axis=1), node_weights)

    def _true_moves(self) -> HostArray:
        """The multivariate hypergeometric law, in whole numbers, as the weights rest on it."""
        counts, chances = self.states.counts.tolist(), np.zeros((len(self.states.counts),) * 2)
        for before, present in enumerate(counts):
            dropped = [total - count for total, count in zip(counts[-1], present, strict=True)]
            for after, then in enumerate(counts):
                back = [new - old for new, old in zip(then, present, strict=True)]
                if min(back, default=0) >= 0:
                    inside, outside = sum(back), sum(dropped) - sum(back)
                    orders = math.perm(self.size, inside) * math.perm(self.arms - self.size, outside)
                    choices = math.prod(map(math.comb, dropped, back))
                    chances[before, after] = choices * orders / math.perm(self.arms, sum(dropped))
        return chances

    def _crowd_law(self, present: int, returned: int) -> tuple[HostArray, HostArray]:
        """With so many tracked arms in play and back: the mean table of the rest, and the law of `rejoined`.

        The table counts the dropped in the set, the survivors outside it, the dropped outside and the survivors in it.
        """
        dropped = max(0, self.arms - self.survivors - (int(self.states.counts[-1].sum()) - present))
        drawn, arms = self.size - returned, dropped + self.survivors
        left_out = max(0, arms - drawn)
        products = [dropped * drawn, self.survivors * left_out, dropped * left_out, self.survivors * drawn]
        table = np.array(products, float) / arms
        back = self.rejoined - returned
        counts = np.array([back, self.survivors - drawn + back, dropped - back, drawn - back], float)
        costs = deviance(counts, table[:, None], counts - table[:, None]) + np.log1p(2 * np.pi * np.abs(counts)) / 2
        law = np.where((counts >= 0).all(axis=0), np.exp(-costs.sum(axis=0)), 0)
        return table, law / max(law.sum(), TINY)


def _favour(table: HostArray, shift: float) -> float:
    """The odds ratio that brings back `shift` more of the dropped arms on average."""
    if table.min() == 0:
        return 1
    slack = np.maximum(table - _LEAST_DOUBT, 0)
    shift = np.clip(shift, -slack[:2].min(), slack[2:].min())
    return math.exp(np.log1p(shift / table[:2]).sum() - np.log1p(-shift / table[2:]).sum())
