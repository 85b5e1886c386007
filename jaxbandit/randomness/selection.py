"""The k highest of many scores, with fair ties, by counting instead of sorting."""

import jax.numpy as jnp
from jax import Array, lax

from jaxbandit.randomness.keys import bits, high_word
from jaxbandit.randomness.masks import WORD, nth_bit


def top_k(key: Array, scores: Array, eligible: Array, k: Array, names: Array | None = None) -> Array:
    """A mask of the k highest eligible scores, where 1 ≤ k ≤ the number eligible. Arrays have shape [n].

    Scores are float64, or integers from 0 to half their type's range. Tied ones share the last places uniformly,
    by lots that follow their distinct integer `names`, or else their places.
    """
    scores = _as_integers(scores)
    extremes = jnp.iinfo(scores.dtype)
    low = jnp.where(eligible, scores, extremes.max).min()
    scores = jnp.where(eligible, scores, extremes.min)
    cutoff, count = _cutoff(scores, k, low, scores.max() + 1, _count(eligible))
    return _break_ties(key, scores > cutoff, scores == cutoff, count, k, names)


def random_subset(key: Array, size: int, k: Array) -> Array:
    """A mask of k places out of `size`, all such sets being equally likely."""
    return _break_ties(key, jnp.zeros(size, bool), jnp.ones(size, bool), jnp.int32(size), k)


def _as_integers(scores: Array) -> Array:
    """Integers in the same order."""
    if jnp.issubdtype(scores.dtype, jnp.integer):
        return scores
    magnitude = lax.bitcast_convert_type(jnp.abs(scores), jnp.int64)
    return jnp.where(scores < 0, -magnitude, magnitude)


def _count(mask: Array) -> Array:
    # A float32 sum is exact up to 2²⁴ in any order, and XLA's CPU backend has a faster kernel for it.
    return mask.sum(dtype=jnp.float32 if 2**12 <= len(mask) <= 2**24 else jnp.int32).astype(jnp.int32)


def _cutoff(scores: Array, k: Array, low: Array, high: Array, count: Array) -> tuple[Array, Array]:
    """A value that exactly k scores reach, or else the k-th highest score; and how many reach it.

    On entry `count` ≥ k scores reach `low`, and fewer than k reach `high`.
    """

    def halve(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        low, high, count = state
        middle = (low >> 1) + (high >> 1) + (low & high & 1)
        reached = _count(scores >= middle)
        enough = reached >= k
        return jnp.where(enough, middle, low), jnp.where(enough, high, middle), jnp.where(enough, reached, count)

    low, _, count = lax.while_loop(lambda s: (s[2] > k) & (s[0] + 1 < s[1]), halve, (low, high, count))
    return low, count


def _break_ties(key: Array, sure: Array, tied: Array, count: Array, k: Array, names: Array | None = None) -> Array:
    """`sure` and enough of `tied` to make k, where the two hold `count`. Lots are drawn again while they tie."""
    top = jnp.int32(2**30)

    def draw_lots(state: tuple[Array, Array, Array, Array]) -> tuple[Array, Array, Array, Array]:
        attempt, lots, cutoff, count = state
        counters = jnp.arange(len(lots), dtype=jnp.uint32) if names is None else names
        fresh = (high_word(bits(key, counters, attempt)) >> 2).astype(jnp.int32)
        lots = jnp.where(lots > cutoff, top, jnp.where(lots == cutoff, fresh, -1))
        return attempt + 1, lots, *_cutoff(lots, k, jnp.int32(0), top, count)

    start = (jnp.uint32(0), jnp.where(sure, top, tied.astype(jnp.int32) - 1), jnp.int32(0), count)
    _, lots, cutoff, _ = lax.while_loop(lambda state: state[3] > k, draw_lots, start)
    return lots >= cutoff


def places_of(mask: Array, capacity: int) -> Array:
    """The int32 places where `mask` holds, in no set order, padded with arbitrary places up to `capacity`."""
    words = -(-len(mask) // WORD)
    # Bit b of word w stands for place b·words + w, so that packing runs along rows.
    rows = jnp.pad(mask, (0, WORD * words - len(mask))).reshape(WORD, words)
    packed = (rows.astype(jnp.uint32) << jnp.arange(WORD, dtype=jnp.uint32)[:, None]).sum(axis=0, dtype=jnp.uint32)
    sizes = lax.population_count(packed).astype(jnp.int32)
    starts = jnp.cumsum(sizes, dtype=jnp.int32) - sizes
    word = jnp.cumsum(jnp.zeros(capacity, jnp.int32).at[starts].add(1, mode="drop"), dtype=jnp.int32) - 1
    bit = nth_bit(packed[word], jnp.arange(capacity, dtype=jnp.int32) - starts[word])
    return jnp.minimum(bit * words + word, len(mask) - 1)
