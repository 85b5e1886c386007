"""The rival with the lowest score, found among a few while a bound rules out all the others."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxbandit.randomness.ties import priorities, random_arm

MOST_SHARED = 4
# Rounding and the solvers' tolerances are not monotone, so a bound is lowered by this share of itself.
_MARGIN = 2e-5
_FIRST_WIDTH, _NARROWEST, _WIDEST = 0.01, 1e-12, 1e12


class Lowest(NamedTuple):
    arm: Array
    score: Array


class Search(NamedTuple):
    """What `View.lowest` was asked. `score` takes the arms' means and counts, and then the shared numbers."""

    score: Callable[..., Array]
    means: Array
    counts: Array
    leader: Array
    shared: Sequence[Array]
    floors: Sequence[Array]
    salt: Array

    def scores(self, shared: Sequence[Array]) -> Array:
        is_leader = jnp.arange(len(self.means), dtype=jnp.int32) == self.leader
        return jnp.where(is_leader, jnp.inf, self.score(self.means, self.counts, *shared))

    def lowest_of(self, scores: Array) -> Lowest:
        least = jnp.min(scores)
        return Lowest(jnp.where(jnp.isnan(least), -1, random_arm(scores == least, self.salt)), least)


def reads_only_arguments(search: Search, fixed: object) -> bool:
    """Whether a score takes nothing from its trial but what it is given, and each arm's from that arm alone.

    It may also read the arrays in the pytree `fixed`. No bound holds for any other score.
    """
    one = [jax.ShapeDtypeStruct((), each.dtype) for each in (search.means, search.counts)]
    traced = jax.make_jaxpr(search.score)(*one, *search.shared)
    allowed = {id(leaf) for leaf in jax.tree.leaves(fixed)}
    is_closed = all(id(each) in allowed or not isinstance(each, jax.core.Tracer) for each in traced.consts)
    return is_closed and traced.out_avals[0].shape == () and 0 < len(search.shared) <= MOST_SHARED


def usual_length(arms: int) -> int:
    """A longer list takes longer to read, and a shorter one must be drawn up more often."""
    return max(10, round(math.sqrt(arms)))


class Shortlist(NamedTuple):
    """No rival that is left out scores under `bar`, while `leader` leads and no shared number is under its floor."""

    arms: Array
    """int32 [arms], of which the first `size` count."""
    size: Array
    is_listed: Array
    leader: Array
    floors: Array
    bar: Array
    width: Array
    """How far above the lowest score the next list is to reach."""

    @classmethod
    def empty(cls, arms: int) -> Self:
        return cls(
            arms=jnp.zeros(arms, jnp.int32),
            size=jnp.int32(0),
            is_listed=jnp.zeros(arms, bool),
            leader=jnp.int32(-1),
            floors=jnp.zeros(MOST_SHARED, jnp.float64),
            bar=jnp.float64(-jnp.inf),
            width=jnp.float64(_FIRST_WIDTH),
        )

    def after_pulls(self, is_pulled: Array) -> Self:
        """The bound says nothing of an arm that has been pulled since."""
        is_rival = jnp.arange(len(is_pulled), dtype=jnp.int32) != self.leader
        return self._replace(bar=jnp.where(jnp.any(is_pulled & is_rival & ~self.is_listed), -jnp.inf, self.bar))

    def lowest(self, search: Search, when: Array) -> tuple[Lowest, Self]:
        """What a look at every arm would find, and the list for the next search."""
        shared = jnp.stack([jnp.float64(each) for each in search.shared])
        is_same_leader = search.leader == self.leader
        holds = when & is_same_leader & jnp.all(shared >= self.floors[: len(shared)]) & (self.bar > -jnp.inf)
        found = self._lowest_listed(search)
        is_missed = when & ~jnp.where(holds, found.score < self.bar, False)

        scores = search.scores(search.shared)
        exact = search.lowest_of(scores)
        # While the lead keeps changing hands, a list would never be read.
        stale = self._replace(leader=search.leader, bar=jnp.float64(-jnp.inf))
        following = lax.cond(is_same_leader, lambda: self._drawn_up(search, scores, exact.score), lambda: stale)
        unasked = Lowest(search.leader, jnp.zeros_like(found.score))
        listed = lax.cond(holds, lambda: found, lambda: unasked)
        return lax.cond(is_missed, lambda: (exact, following), lambda: (listed, self))

    def _lowest_listed(self, search: Search) -> Lowest:
        is_used = jnp.arange(len(self.arms), dtype=jnp.int32) < self.size
        means, counts = (each.at[self.arms].get(mode="clip", wrap_negative_indices=False) for each in search[1:3])
        scores = jnp.where(is_used, search.score(means, counts, *search.shared), jnp.inf)
        least = jnp.min(scores)
        luck = jnp.where(is_used & (scores == least), priorities(self.arms, search.salt), jnp.iinfo(jnp.int32).min)
        return Lowest(self.arms[jnp.argmax(luck)], least)

    def _drawn_up(self, search: Search, scores: Array, least: Array) -> Self:
        bounds = search.scores(search.floors)
        bounds *= jnp.where(bounds > 0, 1 - _MARGIN, 1 + _MARGIN).astype(bounds.dtype)
        cut = least + self.width.astype(least.dtype)
        is_listed = lax.optimization_barrier((bounds <= cut) & (bounds < jnp.inf))
        # A score that is under its own bound falls as a shared number rises, and then no list can be trusted.
        bar = jnp.where(jnp.all(bounds <= scores), jnp.min(jnp.where(bounds <= cut, jnp.inf, bounds)), -jnp.inf)
        near = jnp.sum((scores > least) & (scores <= cut), dtype=jnp.int32)
        growth = jnp.clip(jnp.sqrt(usual_length(len(scores)) / near.astype(jnp.float64)), 0.5, 4)
        arms, size = packed(is_listed)
        floors = jnp.stack([jnp.float64(each) for each in search.floors])
        return self._replace(
            arms=arms,
            size=size,
            is_listed=is_listed,
            floors=self.floors.at[: len(floors)].set(floors),
            bar=jnp.float64(bar),
            width=jnp.clip(self.width * growth, _NARROWEST, _WIDEST),
        )


def packed(mask: Array) -> tuple[Array, Array]:
    """The places of a mask's true entries, rising, at the front of an int32 array as long as it; and their number."""

    def add(place: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        places, size = state
        return lax.dynamic_update_index_in_dim(places, place, size.astype(jnp.uint32), 0), size + mask[place]

    return lax.fori_loop(jnp.int32(0), jnp.int32(len(mask)), add, (jnp.zeros(len(mask), jnp.int32), jnp.int32(0)))
