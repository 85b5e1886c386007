"""The largest of a few scores, with no arm gaining from its place in the list."""

import jax.numpy as jnp
from jax import Array, lax

# Up to here, counting the candidates is quicker than a priority for each, and cannot overflow.
_MOST_COUNTED = 15


def scramble(word: Array) -> Array:
    """MurmurHash3's finaliser: a bijection on 32 bits in which every input bit moves every output bit."""
    word = (word ^ (word >> 16)) * jnp.uint32(0x85EBCA6B)
    word = (word ^ (word >> 13)) * jnp.uint32(0xC2B2AE35)
    return word ^ (word >> 16)


def priorities(arms: int, salt: Array) -> Array:
    """Distinct uint32s [arms] in random order, from one random uint32, for far less than a draw for each would cost."""
    return scramble(salt ^ scramble(jnp.arange(arms, dtype=jnp.uint32)))


def random_arm(candidates: Array, salt: Array) -> Array:
    """A uniform choice among the true entries of a mask [arms], from one random uint32. Arm 0 if there is none."""
    if len(candidates) > _MOST_COUNTED:
        priority = (priorities(len(candidates), salt) >> 1).astype(jnp.int32)
        return lax.argmax(jnp.where(candidates, priority, -1), 0, jnp.int32)
    so_far = jnp.cumsum(candidates, dtype=jnp.int32)
    # Uniform on 0 to the number of candidates less 1, to within 2⁻²⁷ each. With none it is −1.
    skipped = (((salt >> 5).astype(jnp.int32) + 1) * so_far[-1] - 1) >> 27
    return jnp.sum(so_far[:-1] <= skipped, dtype=jnp.int32)
