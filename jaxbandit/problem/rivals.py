"""The arms beside one that stands out, so that no work is spent on comparing that one with itself."""

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike


def without(values: Array, arm: Array) -> Array:
    """[arms − 1] from [arms]: all but `arm`'s, in order."""
    earlier = jnp.arange(len(values) - 1, dtype=jnp.int32) < arm
    return lax.optimization_barrier(jnp.where(earlier, values[:-1], values[1:]))


def including(values: Array, arm: Array, its_value: ArrayLike) -> Array:
    """The inverse of `without`."""
    own = jnp.full(1, its_value, values.dtype)
    arms, earlier, later = jnp.arange(len(values) + 1, dtype=jnp.int32), (values, own), (own, values)
    return jnp.where(arms == arm, own, jnp.where(arms < arm, jnp.concatenate(earlier), jnp.concatenate(later)))
