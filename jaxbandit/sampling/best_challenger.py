from dataclasses import dataclass

import jax.numpy as jnp

from jaxbandit.core.rule import Choice
from jaxbandit.core.view import View
from jaxbandit.sampling.base import SamplingRule
from jaxbandit.sampling.tracking import challenger_or_starved


@dataclass(frozen=True)
class BestChallenger(SamplingRule):
    """Pulls the leader or the arm with the smallest Z, whichever is further from their pooled mean.

    Garivier and Kaufmann (2016), in the form of their code that needs no w*, with D-tracking's forced exploration.
    """

    name = "best-challenger"
    takes_any_question = False

    def select(self, state: tuple[()], view: View) -> Choice:
        costs = view.costs()
        arm, starved = challenger_or_starved(view, costs.total)
        return Choice(state, jnp.where((costs.leader > costs.rival)[arm] & ~starved, view.leader, arm))
