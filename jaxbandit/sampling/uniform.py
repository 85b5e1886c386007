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
        if view.budget is None:
            return Choice(state, lax.rem(view.pulls, view.pulls.dtype.type(view.arms)))
        # Nothing before the end counts, so each arm's share is one draw.
        owed = (view.budget + jnp.arange(view.arms - 1, -1, -1)) // view.arms - view.counts
        return Choice(state, owed > 0, repeat=owed)
