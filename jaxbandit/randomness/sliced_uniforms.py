"""A uniform for each place, whose leading bits can be compared with a bar for many places at once.

One draw holds four binary digits of each of 16 places, which are half a word of a mask. The digits after the first
`LEADING_BITS` come from a draw of the place's own, which only those that the bars leave in doubt need.
"""

import jax.numpy as jnp
from jax import Array, lax

from jaxbandit.randomness.fence import fence
from jaxbandit.randomness.keys import bits, high_word, low_word, uniform

DIGITS_PER_DRAW = 4
MOST_DRAWS = 3
LEADING_BITS = DIGITS_PER_DRAW * MOST_DRAWS
_HALF = 16
_LOW_HALF = 0xFFFF
_BOTH_HALVES = 0x10001


def uniforms_at(key: Array, places: Array) -> Array:
    """The float64 uniforms of these places."""
    places = places.astype(jnp.uint32)

    def add_digits(draw: Array, leading: Array) -> Array:
        for digits in _digits(key, lax.div(places, jnp.uint32(_HALF)), draw):
            leading = 2 * leading + ((digits >> (places & (_HALF - 1))) & 1)
        return leading

    leading = lax.fori_loop(0, MOST_DRAWS, add_digits, jnp.zeros_like(places))
    rest = bits(key, places, MOST_DRAWS) >> LEADING_BITS
    return fence(uniform((leading.astype(jnp.uint64) << (64 - LEADING_BITS)) | rest))


def compare(key: Array, low_bars: Array, high_bars: Array, draws: Array) -> tuple[Array, Array]:
    """Two masks: places whose leading bits are surely under the low bar, and all that may be at most the high bar.

    Args:
        key: That of `uniforms_at`.
        low_bars: An integer of `LEADING_BITS` bits for each word of places.
        high_bars: Likewise.
        draws: How many of the `MOST_DRAWS` to look at. Fewer leave more places between the two masks.
    """
    # An element has the low bar's result in its high half and the high bar's in its low half. With two arrays XLA
    # would make each draw twice, and with 64 bits it would use vectors of half the length.
    bars = (low_bars.astype(jnp.uint32) << _HALF) | high_bars.astype(jnp.uint32)
    halves = 2 * jnp.arange(len(bars), dtype=jnp.uint32)[None] + jnp.arange(2, dtype=jnp.uint32)[:, None]

    def look(done: Array, under: Array) -> Array:
        # From the last digit to the first, so that each overrules those after it.
        draw = (draws - 1 - done).astype(jnp.uint32)
        last_position = LEADING_BITS - DIGITS_PER_DRAW * (draw + 1)
        for offset, digits in enumerate(reversed(_digits(key, halves, draw))):
            own = digits * _BOTH_HALVES
            bar = ((bars[None] >> (last_position + offset)) & _BOTH_HALVES) * _LOW_HALF
            under = (~own & bar) | (~(own ^ bar) & under)
        return under

    first, second = lax.fori_loop(0, draws, look, jnp.full(halves.shape, _LOW_HALF, jnp.uint32))
    return (first >> _HALF) | (second >> _HALF << _HALF), (first & _LOW_HALF) | (second << _HALF)


def _digits(key: Array, halves: Array, draw: Array) -> list[Array]:
    """A draw's digits, first to last. Each is a uint32 whose low 16 bits belong to the places of that half word."""
    drawn = bits(key, halves, draw)
    return [part for word in (high_word(drawn), low_word(drawn)) for part in (word >> _HALF, word & _LOW_HALF)]
