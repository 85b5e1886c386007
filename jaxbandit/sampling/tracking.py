"""From the proportions that a rule wants to the arm that it pulls."""

import jax.numpy as jnp
from jax import Array

from jaxbandit.core.view import View


def first_targets(view: View) -> Array:
    """C-tracking's sum of past weights, float64 [arms], after the opening pulls."""
    return jnp.ones(view.arms, jnp.float64)


def furthest_behind(view: View, targets: Array) -> Array:
    """The arm with the fewest pulls for its target."""
    return view.argmax((targets - view.counts).astype(jnp.float32) / view.counts.astype(jnp.float32))


def challenger_or_starved(view: View, evidence: Array) -> tuple[Array, Array]:
    """The arm with the smallest Z, or the least pulled if its count is at most √t − K/2; and whether it is that."""
    fewest = jnp.min(view.counts)
    starved = fewest.astype(jnp.float32) <= jnp.sqrt(view.pulls.astype(jnp.float32)) - view.arms / 2
    return view.random_arm(jnp.where(starved, view.counts == fewest, evidence == jnp.min(evidence))), starved
