"""w*, T* and the lower bound T*·kl(δ, 1 − δ) of a bandit, on the host."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from jaxbandit import values
from jaxbandit.bandits.bandit import Bandit
from jaxbandit.core.algorithm import Scope
from jaxbandit.core.guarantee import Bound
from jaxbandit.core.model import Model, Statistics
from jaxbandit.core.pieces import Pieces
from jaxbandit.core.question import Question
from jaxbandit.errors import InputError
from jaxbandit.models.one_parameter import OneParameter
from jaxbandit.problem.families import Gaussian
from jaxbandit.theory import ascent
from jaxbandit.theory.weights import Weights

MAX_ARMS = 1_000_000


@dataclass(frozen=True)
class OptimalWeights:
    weights: NDArray[np.float64]
    """w*, in the order of the means."""
    characteristic_time: float
    """T*."""
    caveat: str | None = ""
    """What qualifies the lower bound, or None if T* gives none."""
    gap: float = 0.0
    """The true T* is at least 1 − gap times the one given."""

    def lower_bound(self, delta: float) -> Bound | None:
        """T*·kl(δ, 1 − δ): the fewest pulls, on average, of any algorithm that keeps δ on every bandit.

        Past δ = ½ a guess may do, so it is 0. Where a slack allows several answers it holds only as δ → 0.
        """
        information = max(0.0, 1 - 2 * delta) * abs(math.log1p(-delta) - math.log(delta))
        pulls = self.characteristic_time * (1 - self.gap) * information
        return None if self.caveat is None else Bound(f"T*·kl(δ, 1−δ){self.caveat}", "lower", pulls)


def solve_bandit(bandit: Bandit, model: Model, question: Question, solve: Callable[..., Any]) -> OptimalWeights:
    """For a bandit with no tie, under 64-bit JAX. `solve` is `solve_weights`, however it is compiled."""
    (top, slack), family = question.highest, model.one_parameter_family
    scope = Scope.of(top, family)
    if bandit.arms > (most := MAX_ARMS if scope is Scope.BEST_ARM else ascent.MAX_ARMS):
        raise InputError(f"this w* is solved for at most {most:,} arms, not {values.format_count(bandit.arms)}")
    if scope is Scope.BEST_ARM:
        # Padding to a power of 8 lets bandits of many sizes share a compilation.
        runs = len(bandit.levels)
        padding = 8 ** math.ceil(math.log(max(runs, 2), 8) - 1e-9) - runs
        means, counts = np.pad(bandit.levels, (0, padding), "edge"), np.pad(bandit.counts, (0, padding))
        weights, time = jax.device_get(solve(family, means, slack, counts))
        return OptimalWeights(np.repeat(weights[:runs], bandit.counts), float(time))
    if top and family:
        (weights, time), gap = ascent.ascend_with_gap(family, jnp.asarray(bandit.means), top, slack)
    else:
        (weights, time), gap = _ascend(model, question, model.true_statistics(bandit))
    return OptimalWeights(np.asarray(weights), float(time), gap=float(gap) if time else 0.0)


def _pieces_at(question: Question, means: Array) -> Pieces:
    return question.all_pieces(jnp.asarray(question.answer(means)), len(means))


def least_cost(question: Question, means: NDArray[np.float64]) -> float:
    """Half the squared distance from the means to the nearest piece."""

    def cost(question: Question, means: Array) -> Array:
        ones = jnp.ones_like(means)
        return _pieces_at(question, means).costs(OneParameter(Gaussian()), Statistics(ones, means, means), ones).least

    return float(jax.jit(cost)(question, means))


@jax.jit
def _ascend(model: Model, question: Question, statistics: Statistics) -> tuple[Weights, Array]:
    pieces = model.restricted(_pieces_at(question, statistics.means), len(statistics.means))
    return ascent.ascend(model, pieces, statistics)
