"""The primitives of `jax.random`, with its very bits. A key is one uint64, so arrays of keys need no special rules."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from jaxbandit.engines.kernel.arrays import Values, array_of, each
from jaxbandit.engines.kernel.graph import U32, U64, Unsupported, Value
from jaxbandit.engines.kernel.primitives import Rule, Site
from jaxbandit.randomness import keys


def _high_word(key: Value) -> Value:
    return (key >> 32).cast(U32)


def _low_word(key: Value) -> Value:
    return key.cast(U32)


def _threefry(site: Site, key: Values, counter: Values) -> Values:
    """Of each key and uint32 counter, which broadcast."""
    shapes = jax.ShapeDtypeStruct(key.shape, U64), jax.ShapeDtypeStruct(counter.shape, U32)
    return site.walker.call(lambda key, counter: keys.bits(key, 0, counter), shapes, [key, counter])


def _split(site: Site, key: Values, shape: Sequence[int]) -> Values:
    if not jax.config.jax_threefry_partitionable:  # type: ignore[attr-defined]
        raise Unsupported("the kernel needs JAX's setting jax_threefry_partitionable")
    counters = site.walker.constants(np.arange(math.prod(shape)).reshape(shape), U32)
    return _threefry(site, key.reshape(key.shape + (1,) * len(shape)), counters)


def _bits(site: Site, key: Values) -> list[Values]:
    """One array of bits, or from JAX 0.12 on several. A key gives two words at each place, and is split for more."""
    streams, sources = len(site.equation.outvars), [key]
    if (needed := streams * max(32, site["bit_width"]) // 64) > 1:
        sources = [array_of(part) for part in np.moveaxis(_split(site, key, [needed]), -1, 0)]
    wide = [_split(site, source, site["shape"]) for source in sources]
    if site.dtype == U64:
        return wide
    halves = [each(word, array) for array in wide for word in (_high_word, _low_word)]
    words = halves if streams > 1 else [each(operator.xor, *halves)]
    return [each(lambda word: word.cast(site.dtype), array) for array in words]


def _need_threefry(site: Site) -> None:
    if site["impl"].name != "threefry2x32":
        raise Unsupported(f"the kernel has no {site['impl'].name} keys")


def _seed(site: Site, seed: Values) -> Values:
    _need_threefry(site)
    return each(lambda word: (word if word.bits == 64 else word.cast(U32)).cast(U64), seed)


def _wrap(site: Site, words: Values) -> Values:
    _need_threefry(site)
    return site.walk(lambda words: keys.join_words(words[..., 0], words[..., 1]), [words])


def _unwrap(site: Site, key: Values) -> Values:
    def words(key: jax.Array) -> jax.Array:
        return jax.numpy.stack([keys.high_word(key), keys.low_word(key)], axis=-1)

    return site.walker.call(words, [jax.ShapeDtypeStruct(key.shape, U64)], [key])


def key_constants(array: Any) -> Any:
    """The uint64s for an array of JAX keys."""
    if jax.random.key_impl(array) != "threefry2x32":
        raise Unsupported(f"the kernel has no {jax.random.key_impl(array)} keys")
    with jax.ensure_compile_time_eval():
        words: Any = np.asarray(jax.random.key_data(array)).astype(U64)
    return words[..., 0] << 32 | words[..., 1]


RULES: dict[str, Rule] = {
    "random_bits": _bits,
    "random_clone": lambda site, key: key,
    "random_fold_in": lambda site, key, data: _threefry(site, key, each(_low_word, data)),
    "random_seed": _seed,
    "random_split": lambda site, key: _split(site, key, site["shape"]),
    "random_unwrap": _unwrap,
    "random_wrap": _wrap,
}
