from dataclasses import dataclass
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxbandit.algorithms.sequential.base import SamplingRule
from jaxbandit.errors import unknown_name
from jaxbandit.problem.algorithm import option
from jaxbandit.problem.sequential import Choice, View
from jaxbandit.theory.weights import refine_ratios

_TRACKING = ("direct", "cumulative")
_MAX_NEWTON_STEPS = 30


class Tracker(NamedTuple):
    ratios: Array
    """w*/w*_leader from the last solve, the warm start of the next: float32 [arms]."""
    newton_steps: Array
    targets: Array | None
    """C-tracking's sum of past weights: float64 [arms]."""


@dataclass(frozen=True)
class TrackAndStop(SamplingRule):
    """Tracks the optimal proportions w*(μ̂), solved again at every pull (Garivier and Kaufmann)."""

    name = "track-and-stop"

    tracking: str = option("direct", "direct (D-tracking) or cumulative (C-tracking)")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.tracking not in _TRACKING:
            raise unknown_name("tracking", self.tracking, _TRACKING)

    def init(self, view: View) -> Tracker:
        targets = jnp.ones(view.arms, jnp.float64) if self.tracking == "cumulative" else None
        return Tracker(jnp.ones(view.arms, jnp.float32), jnp.int32(0), targets)

    def select(self, state: Tracker, view: View) -> Choice:
        pulls, counts = view.pulls.astype(jnp.float32), view.counts.astype(jnp.float32)
        tied = _tie_leaves_no_weights(view)
        ratios, settled = refine_ratios(
            view.family, view.means, view.best_mean, view.leader, state.ratios, view.epsilon
        )
        ratios = jnp.where(tied, state.ratios, ratios)
        weights = ratios * (1 / jnp.sum(ratios))
        ready = tied | settled | (state.newton_steps >= _MAX_NEWTON_STEPS)

        if state.targets is None:
            starved = jnp.min(counts) <= jnp.sqrt(pulls) - view.arms / 2
            lag = jnp.where(starved, 0, pulls * weights) - counts
            ready, targets = ready | starved, None
        else:
            floored = _raise_to(weights, 0.5 * lax.rsqrt(view.arms**2 + pulls))
            gain = jnp.where(tied, view.is_leader, floored)
            targets = jnp.where(ready, state.targets + gain, state.targets)
            lag = (targets - view.counts).astype(jnp.float32)

        arm = jnp.where(tied, view.leader, view.argmax(lag))
        return Choice(Tracker(ratios, jnp.where(ready, 0, state.newton_steps + 1), targets), arm, ready)


def _tie_leaves_no_weights(view: View) -> Array:
    """Without slack any tie for the lead leaves w* undefined; with it, only one at an end of the means' range."""
    tied = jnp.any(view.at_best & ~view.is_leader)
    if view.epsilon is None:
        return tied
    return tied & ((view.best_mean == view.family.lowest) | (view.best_mean == view.family.highest))


def _raise_to(weights: Array, floor: Array) -> Array:
    """The nearest weights, in the maximum norm, that are all at least `floor`: the others give up equal amounts."""

    def levy(cut: Array) -> Array:
        paying = weights - cut > floor
        return (jnp.sum(jnp.where(paying, weights, floor)) - 1) / jnp.sum(paying.astype(jnp.float32))

    # Each levy can push more arms down to the floor, so it rises until none is.
    zero = jnp.float32(0)
    cut, _ = lax.while_loop(lambda cuts: cuts[1] > cuts[0], lambda cuts: (cuts[1], levy(cuts[1])), (zero, levy(zero)))
    return jnp.maximum(weights - cut, floor)
