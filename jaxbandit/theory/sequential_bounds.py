"""w*, T* and the lower bound T*·kl(δ, 1 − δ) of a bandit, on the host."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from jaxbandit import values
from jaxbandit.errors import InputError
from jaxbandit.problem.bandit import Bandit
from jaxbandit.problem.bound import Bound
from jaxbandit.problem.finite import Finite
from jaxbandit.theory import ascent

MAX_ARMS = 1_000_000


@dataclass(frozen=True)
class OptimalWeights:
    weights: NDArray[np.float64]
    """w*, in the order of the means."""
    characteristic_time: float
    """T*."""
    epsilon: float

    def lower_bound(self, delta: float) -> Bound:
        """T*·kl(δ, 1 − δ): the fewest pulls, on average, of any algorithm that keeps δ on every bandit.

        Past δ = ½ a guess may do, so it is 0. Where a slack allows several answers it holds only as δ → 0.
        """
        information = max(0.0, 1 - 2 * delta) * abs(math.log1p(-delta) - math.log(delta))
        name = "T*·kl(δ, 1−δ)" + (" (asymptotic)" if self.epsilon else "")
        return Bound(name, "lower", self.characteristic_time * information)


def solve_bandit(bandit: Bandit, epsilon: float, top: int, solve: Callable[..., Any]) -> OptimalWeights:
    """Needs 64-bit JAX. `solve` is `solve_weights`, however it is compiled."""
    if bandit.arms > (most := MAX_ARMS if top == 1 else ascent.MAX_ARMS):
        raise InputError(f"this w* is solved for at most {most:,} arms, not {values.format_count(bandit.arms)}")
    if isinstance(bandit.family, Finite):
        raise InputError("w* needs a one-parameter family, not finite distributions")
    if has_no_answer(bandit, epsilon, top):
        raise InputError(f"the mean {bandit.ranked_mean(top)} is tied, so T* is infinite: give a slack with --epsilon")
    slack: Any = np.float64(epsilon) if epsilon else None
    if top > 1:
        weights, time = jax.device_get(ascent.ascend_weights(bandit.family, jnp.asarray(bandit.means), top, slack))
        return OptimalWeights(weights, float(time), epsilon)
    # Padding to a power of 8 lets bandits of many sizes share a compilation.
    runs = len(bandit.levels)
    padding = 8 ** math.ceil(math.log(max(runs, 2), 8) - 1e-9) - runs
    means, counts = np.pad(bandit.levels, (0, padding), "edge"), np.pad(bandit.counts, (0, padding))
    weights, time = jax.device_get(solve(bandit.family, means, slack, counts))
    return OptimalWeights(np.repeat(weights[:runs], bandit.counts), float(time), epsilon)


def has_no_answer(bandit: Bandit, epsilon: float, top: int = 1) -> bool:
    """A tie for the last place and no slack: no number of pulls can settle it."""
    return epsilon == 0 and bandit.good_arms(0, top) > top


def has_weights(bandit: Bandit, epsilon: float, top: int) -> bool:
    """Whether T* bounds the cost. With a slack, the top arms may not be the cheapest right answer to prove."""
    return not (isinstance(bandit.family, Finite) or has_no_answer(bandit, epsilon, top) or (top > 1 and epsilon))
