"""The proposal of importance sampling for a round, as the groups engine draws from it.

A round's scores are cut into cells. Arms with one score are ordered by lot, so an edge between cells can lie within a
tie. The bisection walks down a binary tree of the cells, and a tilt is a factor on the odds of each split.

The proposal is a mixture. A round aims either to spare the good arms or to drop some. If it aims to drop some, each
split also aims to leave the cut-off on one side, so that the arms which must meet there move together. The likelihood
ratio is that of the very binomials drawn: it is exact whatever the factors are, and they decide only the variance.
"""

import math
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxbandit.engines.elimination.program import Use
from jaxbandit.randomness.keys import bits, derive, uniform
from jaxbandit.randomness.round_sums import HostArray
from jaxbandit.randomness.round_tails import RoundTails, tail_within_tie
from jaxbandit.randomness.series import log, log_shortfall
from jaxbandit.stats.weighted import MAX_WEIGHT

_DEFENSIVE_SHARE = 1 / MAX_WEIGHT
CELLS = 256
AIMS = SPARE, DROP_BELOW, DROP_ABOVE = range(3)
"""To spare the good arms, or to drop some with the cut-off below a split's edge or above it."""


class Tilt(NamedTuple):
    cells: HostArray
    """How many cells each round has, shape [rounds]."""
    edges: HostArray
    """The lowest score of each cell but the first, which has a spare entry. Shape [rounds, CELLS]."""
    lots: HostArray | None
    """The shares of the arms with that very score that lie under the edge and over it, shape [2, rounds, CELLS].
    None where scores do not tie."""
    factors: HostArray
    """What multiplies the odds of lying above each edge, shape [aims, rows, CELLS]. A row serves one round, one state
    of the trial and one kind of arm."""
    log_odds: HostArray
    """Of aiming above each edge, shape [rows, CELLS], in the row of a state's first kind. The spare entry holds those
    of aiming to drop good arms."""
    first_rows: HostArray
    """Of each round."""
    strides: HostArray
    """How many rows further on each arm in play puts a trial after its first round, shape [levels]."""
    kinds: HostArray
    """Of each level."""

    def descend(self, keys: Array, number: Array, counts: Array) -> "Descent":
        row = self.first_rows[number] + jnp.where(number > 0, (self.strides[:, None] * counts).sum(axis=0), 0)
        log_odds, lowest = self.log_odds[row, 0], jnp.zeros(len(row), jnp.int32)
        drops, shares = _toss(bits(keys, 0), log_odds), _log_chances(log_odds)
        return Descent(keys, row.astype(jnp.int32), drops, lowest, lowest + self.cells[number], *shares)


class Descent(NamedTuple):
    """One round's way down the tree. The cut-off lies in the cells from `low` to just before `high`."""

    keys: Array
    row: Array
    drops: Array
    """Whether the round aims to drop good arms."""
    low: Array
    high: Array
    sparing: Array
    """The log of that aim's share times its likelihood over the true one, for the splits so far."""
    dropping: Array

    @property
    def edge(self) -> Array:
        return (self.low + self.high) >> 1

    @property
    def between_cells(self) -> Array:
        """Whether the next split is at an edge. Within a cell, scores follow the true law."""
        return self.edge > self.low

    @property
    def log_ratio(self) -> Array:
        """Of the mixture's likelihood to the true one."""
        return _log_sum(self.sparing, self.dropping)

    def cut(self, tilt: Tilt, tails: RoundTails, number: Array, within_cell: Array) -> tuple[Array, Array, Array]:
        """The next split: the lowest score above it, the bound on the scores below it, and the signed tails."""
        score = jnp.where(self.between_cells, tilt.edges[number, self.edge], within_cell)
        if tilt.lots is None:
            return score, score, tails.tail(number, score)
        under, over = (side[number, self.edge] for side in tilt.lots)
        in_tie = self.between_cells & (under > 0)
        tail = tail_within_tie(tails, number, score, jnp.where(in_tie, under, 0), jnp.where(in_tie, over, 1))
        return score, score + in_tie, tail

    def aim(self, tilt: Tilt, in_doubt: Array) -> "Aim":
        """Once no good arm is `in_doubt`, the aim to drop one has nothing left to tilt."""
        rows, edge = self.row[None] + tilt.kinds[:, None], self.edge[None]
        needed = self.between_cells, self.between_cells & in_doubt, self.between_cells & in_doubt
        factors = [jnp.where(needed[aim][None], tilt.factors[aim, rows, edge], 1) for aim in AIMS]
        log_odds = tilt.log_odds[self.row, self.edge]
        above = _toss(bits(self.keys, self.edge), log_odds)
        dropping = jnp.where(above[None], factors[DROP_ABOVE], factors[DROP_BELOW])
        return Aim(jnp.where(self.drops[None], dropping, factors[SPARE]), jnp.stack(factors), log_odds)

    def after(self, aim: "Aim", active: Array, raised: Array, lowered: Array, log_ratios: Array) -> "Descent":
        """`log_ratios` are those of a split under each aim."""
        below, above = _log_chances(aim.log_odds)
        dropping = _log_sum(below + log_ratios[DROP_BELOW], above + log_ratios[DROP_ABOVE])
        tilted = active & self.between_cells
        return self._replace(
            low=jnp.where(raised, self.edge, self.low),
            high=jnp.where(lowered, self.edge, self.high),
            sparing=self.sparing + jnp.where(tilted, log_ratios[SPARE], 0),
            dropping=self.dropping + jnp.where(tilted, dropping, 0),
        )


class Aim(NamedTuple):
    """Of one split."""

    factor: Array
    """Of the aim that was drawn, shape [levels, lanes]."""
    factors: Array
    """Of every aim."""
    log_odds: Array


def is_plain(key: Array) -> Array:
    """Whether importance sampling leaves this trial's rewards untilted."""
    return uniform(derive(key, 0, Use.DEFENCE)) < _DEFENSIVE_SHARE


def log_weight(log_ratio: Array) -> Array:
    """From the tilted likelihood over the true one, to the true one over that of their defensive mixture."""
    return -jnp.logaddexp(math.log(_DEFENSIVE_SHARE), math.log1p(-_DEFENSIVE_SHARE) + log_ratio)


def as_chances(ahead: Array, behind: Array) -> tuple[Array, Array]:
    """The same odds with a sum of 1, so that no factor makes both underflow."""
    scale = 1 / jnp.maximum(ahead + behind, 1e-300)
    return ahead * scale, behind * scale


def split_log_ratio(factor: Array, ahead: Array, behind: Array, leaders: Array, arms: Array) -> Array:
    """For `leaders` out of `arms` with true chances `ahead` and `behind`, summed over the axis of the levels.

    Up to 1e15 arms multiply the logarithms. Counting the rarer side keeps large terms from cancelling.
    """
    flip = ahead > behind
    rare, common = jnp.minimum(ahead, behind), jnp.maximum(ahead, behind)
    count = jnp.where(flip, arms - leaders, leaders)
    factor = jnp.where(jnp.broadcast_to(flip, factor.shape), 1 / factor, factor)
    rare, common, count, arms = (jnp.broadcast_to(part, factor.shape) for part in (rare, common, count, arms))
    excess, total = (factor - 1) * rare, factor * rare + common
    log_total = jnp.where(jnp.abs(excess) < 0.25, excess - log_shortfall(excess, total), log(total))
    return (count.astype(jnp.float64) * log(factor) - arms.astype(jnp.float64) * log_total).sum(axis=-2)


def _toss(random_bits: Array, log_odds: Array) -> Array:
    return uniform(random_bits) * (1 + jnp.exp(-log_odds)) < 1


def _log_chances(log_odds: Array) -> tuple[Array, Array]:
    """That a toss fails, and that it succeeds."""
    total = _log_sum(jnp.zeros_like(log_odds), log_odds)
    return -total, log_odds - total


def _log_sum(a: Array, b: Array) -> Array:
    return jnp.maximum(a, b) + log(1 + jnp.exp(-jnp.abs(a - b)))
