"""The largest of a few scores, with no arm gaining from its place in the list."""

import jax.numpy as jnp
from jax import Array, lax

# Up to here, counting the candidates is quicker than a priority for each, and cannot overflow.
_MOST_COUNTED = 15
# Past this many arms, a selection is quicker than comparing all pairs.
_COMPARED_IN_PAIRS = 16
# Either order is fair. Changing this number would change the trials of stored cells.
_MOST_WITH_HIGH_LOTS_FIRST = 64


def scramble(word: Array) -> Array:
    """MurmurHash3's finaliser: a bijection on 32 bits in which every input bit moves every output bit."""
    word = (word ^ (word >> 16)) * jnp.uint32(0x85EBCA6B)
    word = (word ^ (word >> 13)) * jnp.uint32(0xC2B2AE35)
    return word ^ (word >> 16)


def _unscrambled(word: Array) -> Array:
    word = (word ^ (word >> 16)) * jnp.uint32(pow(0xC2B2AE35, -1, 2**32))
    word = (word ^ (word >> 13) ^ (word >> 26)) * jnp.uint32(pow(0x85EBCA6B, -1, 2**32))
    return word ^ (word >> 16)


def lots(arms: Array, salt: Array) -> Array:
    """A distinct uint32 for each of these arms, from one random uint32, for far less than a draw for each."""
    return scramble(salt ^ scramble(arms.astype(jnp.uint32)))


def best_lot(arms: Array, candidates: Array, salt: Array) -> Array:
    """The highest lot among the `candidates` of these arms. It is 0 if there is none."""
    return jnp.max(jnp.where(candidates, lots(arms, salt), 0))


def owner_of(lot: Array, salt: Array) -> Array:
    """The uint32 arm that has this lot. Undoing the hash takes less than following the arm through a search."""
    return _unscrambled(_unscrambled(lot) ^ salt)


def random_among(arms: Array, candidates: Array, salt: Array) -> Array:
    """`random_arm` for many arms in any order, given their numbers."""
    arm = owner_of(best_lot(arms, candidates, salt), salt)
    return jnp.where(arm < len(arms), arm, 0).astype(jnp.int32)


def random_arm(candidates: Array, salt: Array) -> Array:
    """A uniform choice among the true entries of a mask [arms], from one random uint32. Arm 0 if there is none."""
    if len(candidates) > _MOST_COUNTED:
        return random_among(jnp.arange(len(candidates), dtype=jnp.uint32), candidates, salt)
    so_far = jnp.cumsum(candidates, dtype=jnp.int32)
    # Uniform on 0 to the number of candidates less 1, to within 2⁻²⁷ each. With none it is −1.
    skipped = (((salt >> 5).astype(jnp.int32) + 1) * so_far[-1] - 1) >> 27
    return jnp.sum(so_far[:-1] <= skipped, dtype=jnp.int32)


def arm_with(extreme: Array, scores: Array, salt: Array) -> Array:
    """A random one of the arms whose score is `extreme`, their highest or lowest. It is −1 if that is a NaN."""
    return jnp.where(jnp.isnan(extreme), -1, random_arm(scores == extreme, salt))


def highest(scores: Array, count: Array | int, salt: Array) -> Array:
    """A mask of the `count` highest scores, with ties broken at random."""
    arms = jnp.arange(len(scores), dtype=jnp.uint32)
    luck = lots(arms, salt)
    if len(scores) <= _COMPARED_IN_PAIRS:
        ahead = (scores[:, None] > scores) | ((scores[:, None] == scores) & (luck[:, None] > luck))
        return jnp.sum(ahead, axis=0, dtype=jnp.int32) < count
    luck = luck if len(scores) <= _MOST_WITH_HIGH_LOTS_FIRST else ~luck

    def narrow(state: tuple[Array, Array]) -> tuple[Array, Array]:
        """Hoare's selection: an undecided arm's rank decides all those on one side of it."""
        chosen, undecided = state
        pivot = random_among(arms, undecided, ~salt)
        not_behind = (scores > scores[pivot]) | ((scores == scores[pivot]) & (luck >= luck[pivot]))
        is_in = jnp.sum(not_behind, dtype=jnp.int32) <= count
        undecided &= (not_behind != is_in) & (jnp.arange(len(scores)) != pivot)
        return chosen | (not_behind & is_in), undecided

    start = jnp.zeros(len(scores), bool), jnp.ones(len(scores), bool)
    return lax.while_loop(lambda state: jnp.any(state[1]), narrow, start)[0]
