"""The protocol of what a rule is asked."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxbandit.core.pieces import Joined, Pieces
from jaxbandit.core.view import View
from jaxbandit.custom.part import Part
from jaxbandit.custom.user_code import definition_place
from jaxbandit.errors import InputError

if TYPE_CHECKING:
    from jaxbandit.bandits.bandit import Bandit


class Highest(NamedTuple):
    """How many of the highest arms a question asks for, and with what slack. Both are None if it asks for others."""

    top: int | None = None
    epsilon: Any = None


@dataclass(frozen=True)
class Question(Part):
    """Write `answer` and `pieces`."""

    @abstractmethod
    def answer(self, means: Array) -> Array:
        """The answer on a bandit with these means: an array of integers or booleans, such as an arm or a mask."""

    @abstractmethod
    def pieces(self, answer: Array, arms: int) -> Pieces | Sequence[Pieces]:
        """Together, all the bandits on which `answer` is wrong. Their shapes must not depend on its value."""

    def is_right(self, answer: Array, means: Array) -> Array:
        """Override it if a bandit can have several right answers."""
        return jnp.all(answer == self.answer(means))

    @property
    def highest(self) -> Highest:
        return Highest()

    @property
    def caveat(self) -> str | None:
        """What qualifies the lower bound. None if there is none, since another right answer may be cheaper to prove."""
        return " (by the question's pieces)" if type(self).is_right is Question.is_right else None

    def truth(self, bandit: "Bandit") -> Any:
        """What `is_right` is given for the means."""
        return bandit.means

    def answer_in(self, view: View) -> Array:
        return jnp.asarray(self.answer(view.means))

    def all_pieces(self, answer: Array, arms: int) -> Pieces:
        pieces = self.pieces(answer, arms)
        pieces = [pieces] if isinstance(pieces, Pieces) else pieces
        if not (isinstance(pieces, Sequence) and pieces and all(isinstance(each, Pieces) for each in pieces)):
            raise InputError(f"{definition_place(self)}: `pieces` must return jb.Beats, jb.Within or a list of those")
        return pieces[0] if len(pieces) == 1 else Joined(pieces)

    def accept(self, answer: Array, usual: Array, arms: int) -> tuple[Array, Array | bool]:
        """A rule's answer in the form of the `usual` one, and whether it is one at all."""
        if answer.shape != usual.shape or (answer.dtype == bool) != (usual.dtype == bool):
            shapes = (f"{each.dtype}{list(each.shape)}" for each in (usual, answer))
            raise TypeError("the answer to {} is {}, as in view.answer, and not {}".format(self.name, *shapes))
        return answer.astype(usual.dtype), True

    def telling_arm(self, answer: Array, means: Array) -> Array | None:
        """The one arm by which the answer stands or falls, if there is such a thing."""
        return None
