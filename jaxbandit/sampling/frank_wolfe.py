from dataclasses import dataclass

import jax.numpy as jnp
from jax import Array, lax

from jaxbandit.core.rule import Choice
from jaxbandit.core.view import View
from jaxbandit.problem.roots import increasing_root
from jaxbandit.questions.rivals import RivalCosts
from jaxbandit.sampling.base import SamplingRule
from jaxbandit.sampling.tracking import first_targets, furthest_behind


@dataclass(frozen=True)
class FrankWolfe(SamplingRule):
    """Tracks proportions that take one Frank-Wolfe step at each pull, against all the nearly closest rivals.

    Wang, Tzeng and Proutiere (2021), with r = t^(−0.9)/K. The state is the sum of the steps' directions.
    """

    name = "frank-wolfe"
    takes_any_question = False

    def init(self, view: View) -> Array:
        return first_targets(view)

    def select(self, state: Array, view: View) -> Choice:
        pulls = view.pulls.astype(jnp.float32)
        costs = view.costs(state.astype(jnp.float32) / pulls)
        close = costs.total <= jnp.min(costs.total) + jnp.exp(-0.9 * jnp.log(pulls)) / view.arms
        rounds = view.pulls // view.arms
        explore = jnp.square((jnp.sqrt(rounds.astype(jnp.float32)) + 0.5).astype(jnp.int32)) == rounds
        if view.epsilon is None:
            explore |= jnp.any(view.at_best & ~view.is_leader)
        targets = state + jnp.where(explore, 1 / view.arms, best_direction(costs, close, view.is_leader))
        return Choice(targets, furthest_behind(view, targets))


def best_direction(costs: RivalCosts, close: Array, is_leader: Array) -> Array:
    """The z on the simplex that maximises min over the `close` rivals b of z_leader·leader_b + z_b·rival_b − total_b.

    Given z_leader, the best use of the rest fills the lowest payoffs up to one level. That level is concave in
    z_leader, and rises while Σ leader_b/rival_b over the filled arms is above 1, so bisection solves the programme.
    """
    price = 1 / (costs.rival + 1e-6 * costs.leader + 1e-30)

    def fill(share: Array) -> Array:
        payoffs = jnp.where(close, share * costs.leader - costs.total, jnp.inf)
        payoffs -= jnp.min(payoffs)

        def level(above: Array) -> Array:
            under = payoffs <= above
            return (1 - share + jnp.sum(jnp.where(under, payoffs * price, 0))) / jnp.sum(jnp.where(under, price, 0))

        start = jnp.min(payoffs + (1 - share) / price)
        _, top = lax.while_loop(lambda two: two[1] < two[0], lambda two: (two[1], level(two[1])), (start, level(start)))
        return jnp.maximum(top - payoffs, 0) * price

    def descent(share: Array) -> tuple[Array, Array]:
        return 1 - jnp.sum(jnp.where(fill(share) > 0, costs.leader * price, 0)), jnp.zeros_like(share)

    share = increasing_root(descent, jnp.float32(0.5), 0.0, 1.0, absolute=1e-3)
    direction = jnp.where(is_leader, share, fill(share))
    return direction / jnp.sum(direction)
