from dataclasses import dataclass
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxbandit.core.rule import Choice
from jaxbandit.core.view import View
from jaxbandit.problem.transport import transport
from jaxbandit.sampling.base import SamplingRule
from jaxbandit.sampling.optimism import plausible_means
from jaxbandit.sampling.tracking import first_targets, furthest_behind
from jaxbandit.theory.weights import refine_ratios

_MAX_NEWTON_STEPS = 30


class Search(NamedTuple):
    """One pull's search over the candidates for best arm, a Newton step at a time."""

    targets: Array
    pending: Array
    ratios: Array
    newton_steps: Array
    ease: Array
    """The largest 1/T* so far."""
    weights: Array
    """The w* that goes with it."""


@dataclass(frozen=True)
class OptimisticTrackAndStop(SamplingRule):
    """Tracks w* of the easiest bandit within the confidence intervals, with no forced exploration.

    Degenne, Koolen and Ménard (2019). That bandit has one arm at its upper bound and the rest at their lower ones.
    """

    name = "optimistic-track-and-stop"
    takes_any_question = False

    def init(self, view: View) -> Search:
        ones = jnp.ones(view.arms, jnp.float32)
        return Search(first_targets(view), ones > 0, ones, jnp.int32(0), jnp.float32(0), ones / view.arms)

    def select(self, state: Search, view: View) -> Choice:
        lowers, uppers, _ = plausible_means(view)
        candidate = view.argmax(jnp.where(state.pending, uppers, -jnp.inf))
        is_best, best = view.mask(candidate), uppers[candidate]
        means = jnp.where(is_best, best, lowers)
        ratios, settled = refine_ratios(view.family, means, best, candidate, state.ratios, view.epsilon)
        solved = settled | (state.newton_steps >= _MAX_NEWTON_STEPS)

        moved = transport(view.family, best, means, ratios, view.epsilon, jnp.float32)
        ease = jnp.min(jnp.where(is_best, jnp.inf, moved.best + ratios * moved.other)) / jnp.sum(ratios)
        easier = solved & (ease > state.ease)
        ease, weights = jnp.where(easier, ease, state.ease), jnp.where(easier, ratios / jnp.sum(ratios), state.weights)

        # Candidates come by falling upper bound, so only one with a higher lower bound can make an easier bandit.
        pending = state.pending & (~solved | ((lowers > lowers[candidate]) & (uppers > jnp.max(lowers))))
        ready = ~jnp.any(pending)
        targets = jnp.where(ready, state.targets + weights, state.targets)
        steps = jnp.where(solved, 0, state.newton_steps + 1)
        search = Search(targets, pending | ready, ratios, steps, jnp.where(ready, 0, ease), weights)
        return Choice(search, furthest_behind(view, targets), ready)
