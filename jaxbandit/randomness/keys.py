"""Random bits as a pure function of (key, counter), so that no draw depends on an array's shape.

A key is one uint64. Use it either to `derive` other keys or to draw `bits`, never for both: they are one function.
Threefry is written out here because JAX's own runs as a loop on the CPU, which XLA cannot fuse or vectorise.
"""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))
_KEY_PARITY = 0x1BD11BDA


def low_word(value: Array) -> Array:
    return value.astype(jnp.uint32)


def high_word(value: Array) -> Array:
    return (value >> 32).astype(jnp.uint32)


def join_words(high: Array, low: Array) -> Array:
    return (high.astype(jnp.uint64) << 32) | low.astype(jnp.uint64)


@jax.jit
def _threefry(key: Array, x0: Array, x1: Array) -> Array:
    """Threefry-2x32 with 20 rounds (Salmon et al. 2011), the generator behind `jax.random.key`."""
    words = (high_word(key), low_word(key), high_word(key) ^ low_word(key) ^ jnp.uint32(_KEY_PARITY))
    x0, x1 = x0 + words[0], x1 + words[1]
    for group in range(5):
        for rotation in _ROTATIONS[group % 2]:
            x0 = x0 + x1
            x1 = ((x1 << rotation) | (x1 >> (32 - rotation))) ^ x0
        x0 = x0 + words[(group + 1) % 3]
        x1 = x1 + words[(group + 2) % 3] + jnp.uint32(group + 1)
    return join_words(x0, x1)


def bits(key: Array, major: ArrayLike, minor: ArrayLike = 0) -> Array:
    """64 random bits for each (major, minor) pair of 32-bit counters. The three arguments broadcast."""
    counters = (jnp.asarray(counter).astype(jnp.uint32) for counter in (major, minor))
    return _threefry(*jnp.broadcast_arrays(key, *counters))


def derive(key: Array, major: ArrayLike, minor: ArrayLike = 0) -> Array:
    """An independent key for each (major, minor) pair."""
    return bits(key, major, minor)


def trial_keys(seed: ArrayLike, trials: ArrayLike) -> Array:
    """The key of each trial number. All 64 bits of the seed and of the number count."""
    numbers = jnp.asarray(trials, jnp.uint64)
    return derive(jnp.asarray(seed, jnp.uint64), high_word(numbers), low_word(numbers))


def from_jax_key(key: Array) -> Array:
    """The uint64 key for a typed or raw JAX key. Wider keys, such as Philox's and rbg's, are hashed down."""
    words = jax.random.key_data(key)
    result = join_words(words[0], words[1])
    for index in range(2, len(words), 2):
        result = derive(result, words[index], words[index + 1])
    return result


def to_jax_key(key: Array) -> Array:
    """The inverse of `from_jax_key`."""
    return jax.random.wrap_key_data(jnp.stack([high_word(key), low_word(key)], axis=-1), impl="threefry2x32")


def uniform(random_bits: Array) -> Array:
    """A float64 strictly between 0 and 1, symmetric about one half, from the top 52 bits."""
    return ((random_bits >> 12).astype(jnp.int64).astype(jnp.float64) + 0.5) * 2.0**-52


def top_53_bits(random_bits: Array) -> Array:
    """As a whole float64. It is made from the two words, since many processors convert only 32-bit integers quickly."""
    high = (high_word(random_bits) ^ jnp.uint32(2**31)).astype(jnp.int32).astype(jnp.float64)
    low = (low_word(random_bits) >> 11).astype(jnp.int32).astype(jnp.float64)
    return (high * 2.0**21 + 2.0**52) + low
