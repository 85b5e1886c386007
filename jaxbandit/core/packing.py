"""A mask as a list."""

import jax.numpy as jnp
from jax import Array, lax


def packed(mask: Array) -> tuple[Array, Array]:
    """The places of a mask's true entries, rising, at the front of an int32 array as long as it; and their number."""

    def add(place: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        places, size = state
        return lax.dynamic_update_index_in_dim(places, place, size.astype(jnp.uint32), 0), size + mask[place]

    return lax.fori_loop(jnp.int32(0), jnp.int32(len(mask)), add, (jnp.zeros(len(mask), jnp.int32), jnp.int32(0)))
