from dataclasses import dataclass

import jax.numpy as jnp

from jaxbandit.core.rule import Choice
from jaxbandit.core.view import View
from jaxbandit.sampling.top_two import TopTwo
from jaxbandit.sampling.tracking import is_any_starved


@dataclass(frozen=True)
class EbTci(TopTwo):
    """Top two: the leader is the empirical best, and the challenger has the smallest Z + log N.

    Jourdan, Degenne, Baudry, de Heide and Kaufmann (2022). On any other question the two are those of the piece
    with the smallest cost + log N, and exploration is forced, since an arm may be in no piece.
    """

    name = "eb-tci"

    def select(self, state: tuple[()], view: View) -> Choice:
        costs = view.costs()
        piece = view.argmin(costs.total + costs.of_challengers(jnp.log(view.counts.astype(jnp.float32))))
        leader, challenger = costs.pair(piece)
        arm = jnp.where(self.leaders_turn(view), leader, challenger)
        return Choice(state, arm if view.top else jnp.where(is_any_starved(view), view.argmin(view.counts), arm))
