from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxbandit.core.rule import Test
from jaxbandit.core.view import View
from jaxbandit.stopping.glr import Glr


class Records(NamedTuple):
    margins: Array
    """For each piece, the most that its cost has been above the part of β that grows with t. Whether it is dropped
    follows from that at any δ, so one trajectory serves them all."""
    answer: Array


class Elimination(Glr):
    """Drops a piece for good once its cost has passed β(t, δ), and stops when none is left.

    Tirinzoni and Degenne (2022). To drop the piece that holds the truth takes the same bad luck as a wrong stop by
    Chernoff's rule, so the same thresholds cover it.
    """

    name = "elimination"

    def init(self, view: View) -> Records:
        return Records(jnp.full_like(view.costs().total, -jnp.inf), view.answer)

    def test(self, state: Records, view: View, level: Array) -> tuple[Records, Test]:
        costs, growth = view.costs(), view.beta(jnp.zeros_like(level))
        is_new = view.pieces.differ_from(view.question.all_pieces(state.answer, view.arms))
        earlier = jnp.where(is_new, -jnp.inf, state.margins)
        margins = jnp.maximum(earlier, costs.total - growth)
        evidence, beta = jnp.min(margins) + growth, view.beta(level)
        # A piece that does not count under this answer is not dropped by that.
        records = Records(jnp.where(costs.total < jnp.inf, margins, earlier), view.answer)
        return records, Test(evidence > beta, view.answer, evidence, beta)
