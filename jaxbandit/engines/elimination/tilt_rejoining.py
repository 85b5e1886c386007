"""The proposal of importance sampling for a random set, as the groups engine draws from it.

The tracked arms that come back are drawn first, as a move between states, from a table. The rest of the set is drawn
from the other arms by thinning, with a factor on the odds of those that were dropped. Both likelihood ratios are exact.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxbandit.engines.elimination.tilt import as_chances, split_log_ratio
from jaxbandit.randomness.hypergeometric import Urn
from jaxbandit.randomness.keys import derive, uniform
from jaxbandit.randomness.round_sums import HostArray

_MOVE, _THINNING = range(2)
_LEAST_SHARE = 0.5


class RejoiningTilt(NamedTuple):
    """A row serves one random set and one state before it, and a column is a state after it."""

    cumulative: HostArray
    """The true and the tilted chance of a move to each state or an earlier one, shape [2, rows, states]."""
    log_ratios: HostArray
    """Of each move's tilted chance to its true one."""
    favours: HostArray
    """After each move, the factor on the odds that a dropped arm of the crowd is in the set."""
    first_rows: HostArray
    """Of each round."""
    strides: HostArray
    """How much each arm in play adds to the state, shape [levels]. It is 0 for the crowd."""
    counts: HostArray
    """Of each level in each state, shape [levels, states]."""

    def rejoin(
        self, keys: Array, number: Array, counts: Array, everyone: Array, size: Array, plain: Array
    ) -> tuple[Array, Array]:
        """The counts with the random set, and the log of the tilted likelihood over the true one."""
        state = jnp.where(number > 0, (self.strides[:, None] * counts).sum(axis=0), 0)
        row = self.first_rows[number] + state
        cumulative = self.cumulative[jnp.where(plain, 0, 1), row]
        following = (cumulative < uniform(derive(keys, _MOVE))[:, None]).sum(axis=1)
        returned = self.counts[:, following] - self.counts[:, state]
        dropped = jnp.where(self.strides[:, None] > 0, 0, everyone - counts)
        urn = Urn.of(jnp.concatenate([dropped, counts.sum(axis=0, keepdims=True)]), size - returned.sum(axis=0))
        drawn, log_ratio = _favoured_draw(derive(keys, _THINNING), urn, self.favours[row, following], plain)
        return counts + returned + drawn[:-1], self.log_ratios[row, following] + log_ratio


def _favoured_draw(keys: Array, start: Urn, favour: Array, plain: Array) -> tuple[Array, Array]:
    """A hypergeometric draw in which all colours but the last have `favour` times the odds."""
    favoured = (jnp.arange(len(start.undecided)) < len(start.undecided) - 1)[:, None]

    def thin(state: tuple[Array, Urn, Array]) -> tuple[Array, Urn, Array]:
        step, urn, log_ratio = state
        active, (ahead, behind) = ~urn.settled, as_chances(*urn.blind_odds)
        factor = _centring(urn, favour)[None] * jnp.where(favoured, favour[None], 1)
        alike = jnp.where(favoured, urn.undecided[:-1].sum(axis=0, keepdims=True), urn.undecided[-1:])
        factor = jnp.where(active[None], _tempered(factor, alike, ahead, behind), 1)
        after, among_ahead = urn.split(keys, step, jnp.where(plain[None], ahead, ahead * factor), behind, active)
        change = split_log_ratio(factor, ahead, behind, after.leaders_since(urn, among_ahead), urn.undecided)
        return step + 1, after, log_ratio + jnp.where(active, change, 0)

    first = (jnp.uint32(0), start, jnp.zeros_like(favour))
    _, urn, log_ratio = lax.while_loop(lambda state: ~jnp.all(state[1].settled), thin, first)
    return urn.result, log_ratio


def _centring(urn: Urn, favour: Array) -> Array:
    """The factor on every colour's blind odds that keeps the mean number sent ahead at the number wanted."""
    wanted, unwanted = (side[0] for side in urn.blind_odds)
    others = urn.undecided[-1]
    favoured = urn.undecided.sum(axis=0) - others
    # The odds x of the last colour solve favour · unwanted · x² + slope · x = wanted.
    slope = favour * (favoured - urn.wanted).astype(jnp.float64) + (others - urn.wanted).astype(jnp.float64)
    root = jnp.sqrt(slope**2 + 4 * favour * wanted * unwanted) + jnp.abs(slope)
    return jnp.where(slope > 0, 2 * unwanted / root, root / (2 * favour * wanted))


def _tempered(factor: Array, arms: Array, ahead: Array, behind: Array) -> Array:
    """Leaves each side a share of one arm on average, or of its true mean if that is less.

    Many series of splits end in the same set, and a firmer tilt would hardly ever take some of them.
    """
    least = _LEAST_SHARE * behind / jnp.maximum(1, arms * ahead)
    return jnp.clip(factor, least, jnp.maximum(1, arms * behind) / (_LEAST_SHARE * ahead))
