from dataclasses import dataclass

import jax.numpy as jnp
from jax import lax

from jaxbandit.core.rule import Choice
from jaxbandit.core.view import View
from jaxbandit.sampling.base import SamplingRule


@dataclass(frozen=True)
class Uniform(SamplingRule):
    """Round robin from the first arm."""

    name = "uniform"

    def select(self, state: tuple[()], view: View) -> Choice:
        if view.budget is None and view.feedback_every is None:
            return Choice(state, lax.rem(view.pulls, view.pulls.dtype.type(view.arms)))
        # Nothing counts before the next look, so each arm's share is one draw.
        look = view.budget
        if look is None:
            look = (view.pulls // view.feedback_every + 1).astype(jnp.int64) * view.feedback_every
        owed = (look + jnp.arange(view.arms - 1, -1, -1)) // view.arms - view.counts
        return Choice(state, owed > 0, repeat=owed)
