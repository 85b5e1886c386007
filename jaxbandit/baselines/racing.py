"""The round that both racing rules share."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import jax.numpy as jnp
from jax import Array

from jaxbandit.core.rule import Choice, Ruling, Standings, Test
from jaxbandit.core.view import View
from jaxbandit.stopping.threshold_rule import ThresholdRule


@dataclass(frozen=True)
class Racing(ThresholdRule):
    """Pull every active arm, then drop the empirical worst if the best has beaten it. The state is the active mask."""

    most_arms_unrolled = 32

    @abstractmethod
    def compare(
        self, view: View, best: Array, other: Array, count: Array, beta: Array, epsilon: Array | None
    ) -> tuple[Array, Array]:
        """Evidence that the mean `other` is not ε above the mean `best`, and the value that it must pass."""

    def init(self, view: View) -> Array:
        return jnp.ones(view.arms, bool)

    def step(self, state: Array, view: View, level: Array) -> tuple[Test, Choice]:
        beta = self.beta(view, level)
        count = jnp.max(view.counts)  # of every active arm
        highs, lows = jnp.where(state, view.means, -jnp.inf), jnp.where(state, view.means, jnp.inf)
        best, worst = jnp.max(highs), jnp.min(lows)
        answer, loser = view.random_arm(highs == best), view.random_arm(lows == worst)

        # A drop takes no slack: a chain of them could lose ε at each link. The opening pulls are not a round.
        evidence, needed = self.compare(view, best, worst, count, beta, None)
        active = state & ~(view.mask(loser) & (evidence > needed) & (count > 1))
        rivals = active & ~view.mask(answer)
        stop = ~jnp.any(rivals)
        if view.epsilon is not None:
            runner_up = jnp.max(jnp.where(rivals, view.means, worst))
            stop |= jnp.greater(*self.compare(view, best, runner_up, count, beta, view.epsilon))
        return Test(stop, answer, evidence, needed), Choice(active, active)

    def race_judge(self, view: View, level: Array) -> Callable[[Standings], Ruling] | None:
        def judge(standings: Standings) -> Ruling:
            best, second, worst, count, pulls = standings
            now = view.later(pulls)
            beta = self.beta(now, level)
            evidence, needed = self.compare(now, best, worst, count, beta, None)
            goes_on = ~jnp.isnan(evidence - needed)
            if view.epsilon is not None:
                goes_on &= jnp.less_equal(*self.compare(now, best, second, count, beta, view.epsilon))
            _, losers_salt = now.fresh_salt(), now.fresh_salt()
            return Ruling(goes_on, (evidence > needed) & (count > 1), losers_salt, jnp.bool(True))

        return judge if self._has_known_beta(view) else None
