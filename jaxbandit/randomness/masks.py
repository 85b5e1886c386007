"""Sets of places, 32 to a word: bit b of the uint32 at index w stands for place 32·w + b."""

from typing import NamedTuple, Self

import jax.numpy as jnp
from jax import Array, lax

from jaxbandit.randomness.fence import fence

WORD = 32
_ROWS = 16


def first_places(count: Array, words: int) -> Array:
    """The set of the places under `count`, in so many words."""
    held = jnp.clip(count.astype(jnp.int32) - WORD * jnp.arange(words, dtype=jnp.int32), 0, WORD).astype(jnp.uint32)
    return jnp.where(held == WORD, ~jnp.uint32(0), (jnp.uint32(1) << held) - 1)


def size_of(mask: Array) -> Array:
    return lax.population_count(mask).astype(jnp.int32).sum(dtype=jnp.int32)


def lowest_place(mask: Array) -> Array:
    """Of a set that is not empty."""
    trailing_zeros = lax.population_count(~mask & (mask - 1)).astype(jnp.int32)
    places = WORD * jnp.arange(len(mask), dtype=jnp.int32) + trailing_zeros
    return jnp.where(mask != 0, places, WORD * len(mask)).min()


def to_flags(mask: Array) -> Array:
    return ((mask[:, None] >> jnp.arange(WORD, dtype=jnp.uint32)[None]) & 1).astype(bool).reshape(-1)


def from_flags(flags: Array) -> Array:
    shifted = flags.reshape(-1, WORD).astype(jnp.uint32) << jnp.arange(WORD, dtype=jnp.uint32)[None]
    return shifted.sum(axis=1, dtype=jnp.uint32)


def with_places(mask: Array, places: Array, chosen: Array) -> Array:
    """`mask` and the `places` where `chosen` holds, which must be distinct and not in it yet."""
    added = chosen.astype(jnp.uint32) << (places & (WORD - 1)).astype(jnp.uint32)
    words = lax.div(places, jnp.int32(WORD))
    return mask.at[words].add(added, mode="promise_in_bounds", wrap_negative_indices=False)


class Numbering(NamedTuple):
    """The places of a set, numbered from 0 in no set order.

    The words are laid out in rows and counted column by column. Whole rows then add up as vectors, and little is left
    for `cumsum`, which is slow on a CPU.
    """

    words: Array
    before: Array
    """How many places come before each word."""
    size: Array

    @classmethod
    def of(cls, mask: Array) -> Self:
        words = jnp.pad(mask, (0, -len(mask) % _ROWS))
        sizes = lax.population_count(words).astype(jnp.int32).reshape(_ROWS, -1)
        totals, within = lax.scan(lambda total, row: (total + row, total), jnp.zeros_like(sizes[0]), sizes)
        ends = fence(jnp.cumsum(totals, dtype=jnp.int32))
        return cls(words, (within + (ends - totals)[None]).reshape(-1), ends[-1])

    def places(self, numbers: Array) -> Array:
        """The int32 places with these numbers. A number past the set's size gives place 0."""
        count = len(self.words)
        steps = (count - 1).bit_length()

        def word_at(turn: Array) -> Array:
            return (turn & (_ROWS - 1)) * (count // _ROWS) + lax.div(turn, jnp.int32(_ROWS))

        def halve(step: Array, turn: Array) -> Array:
            further = jnp.minimum(turn + (jnp.int32(1 << (steps - 1)) >> step.astype(jnp.int32)), count - 1)
            return jnp.where(take(self.before, word_at(further)) <= numbers, further, turn)

        word = word_at(lax.fori_loop(0, steps, halve, jnp.zeros_like(numbers)))
        content = fence(take(self.words, word))
        skipped = fence(numbers - take(self.before, word))
        return jnp.where(numbers < self.size, WORD * word + nth_bit(content, skipped), 0)


def nth_bit(words: Array, numbers: Array) -> Array:
    """The int32 position of each word's set bit with that number, counted from the lowest."""
    bit = jnp.zeros_like(words)
    for stride in (16, 8, 4, 2, 1):
        passed = lax.population_count(words & ((jnp.uint32(1) << (bit + stride)) - 1))
        bit = jnp.where(passed <= numbers.astype(jnp.uint32), bit + stride, bit)
    return bit.astype(jnp.int32)


def take(values: Array, places: Array) -> Array:
    """`values[places]`, without the checks on the places."""
    return values.at[places].get(mode="promise_in_bounds", wrap_negative_indices=False)
