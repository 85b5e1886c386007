from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.core.pieces import Beats, Pieces
from jaxbandit.core.question import Highest, Question
from jaxbandit.core.view import View

if TYPE_CHECKING:
    from jaxbandit.bandits.bandit import Bandit


@dataclass(frozen=True)
class TopArms(Question):
    """Which are the `top` highest arms? The answer is a mask, right if none is more than ε under the last of those."""

    name = "top-arms"

    top: int = 2
    epsilon: Any = None
    """A NumPy float, which as a leaf needs no compilation; None for no slack."""

    @property
    def highest(self) -> Highest:
        return Highest(self.top, self.epsilon)

    @property
    def caveat(self) -> str | None:
        return "" if self.epsilon is None else " (asymptotic)" if self.top == 1 else None

    def answer(self, means: Array) -> Array:
        return jnp.argsort(jnp.argsort(-means)) < self.top

    def answer_in(self, view: View) -> Array:
        return view.highest(view.means, self.top)

    def pieces(self, answer: Array, arms: int) -> Pieces:
        inside, outside = np.ogrid[:arms, :arms]
        return Beats(outside, inside, self.epsilon, where=answer[:, None] & ~answer)

    def truth(self, bandit: "Bandit") -> Any:
        """Which arms are good. The bandit works that out on the decimals as they were typed."""
        return np.repeat(bandit.good_runs(float(self.epsilon or 0), self.top), bandit.counts)

    def is_right(self, answer: Array, good: Array) -> Array:
        return jnp.all(good | ~answer)

    def accept(self, answer: Array, usual: Array, arms: int) -> tuple[Array, Array | bool]:
        return super().accept(answer, usual, arms)[0], jnp.sum(answer, dtype=jnp.int32) == self.top

    def telling_arm(self, answer: Array, means: Array) -> Array:
        return jnp.argmin(jnp.where(answer, means, jnp.inf))
