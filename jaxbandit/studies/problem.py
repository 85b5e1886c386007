"""Three of the five parts, checked against each other: a bandit's rewards, the model and the question."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypedDict

import jax
import jax.numpy as jnp
import numpy as np

from jaxbandit import values
from jaxbandit.bandits.bandit import Bandit
from jaxbandit.core.algorithm import Criterion, Scope, Setting
from jaxbandit.core.guarantee import Guarantee
from jaxbandit.core.model import Model
from jaxbandit.core.question import Question
from jaxbandit.core.rewards import Rewards
from jaxbandit.custom import provenance, user_code
from jaxbandit.custom.options import Options, make_part
from jaxbandit.custom.part import Part
from jaxbandit.custom.user_code import definition_place, is_users
from jaxbandit.custom.user_files import UserFiles, names_a_file
from jaxbandit.engines.runtime.devices import on_host
from jaxbandit.engines.runtime.tracing import new_mark, reading
from jaxbandit.errors import InputError
from jaxbandit.models.one_parameter import OneParameter
from jaxbandit.problem.families import Bernoulli, Family, make_family
from jaxbandit.problem.families.bernoulli import Bounded
from jaxbandit.questions.best_arm import BestArm
from jaxbandit.questions.top_arms import TopArms
from jaxbandit.studies.own_parts import check_own_parts
from jaxbandit.studies.weights import solve_quickly
from jaxbandit.theory.sequential_bounds import OptimalWeights, least_cost, pieces_at, solve_bandit


class ProblemOptions(TypedDict, total=False):
    """As on the command line, with the same defaults."""

    epsilon: float | str
    top: int | str
    question: Question | str | None
    assume: Model | Family | str | None
    assume_sigma: float | str | None


@dataclass(frozen=True, eq=False)
class Problem:
    bandit: Bandit
    model: Model
    question: Question

    @classmethod
    def checked(
        cls,
        bandit: Bandit,
        epsilon: object = 0.0,
        top: object = 1,
        question: object = None,
        assume: object = None,
        assume_sigma: object = None,
        files: UserFiles | None = None,
    ) -> "Problem":
        if not isinstance(bandit, Bandit):
            raise InputError(f"the bandit must be a jb.Bandit(means), not a {type(bandit).__name__}")
        slack, size = check_epsilon(epsilon), values.count("top", top, most=bandit.arms - 1)
        if question is None:
            question = (BestArm if size == 1 else TopArms)(size, np.float64(slack) if slack else None)
        elif slack or size > 1:
            raise InputError("--epsilon and --top state the built-in questions: leave them out, or the question")
        model = make_model(bandit.rewards, assume, assume_sigma, files=files)
        problem = cls(bandit, model, make_question(question, files=files))
        for part in (bandit.rewards, model, problem.question):
            part.check_options()
        if family := model.one_parameter_family:
            family.check_means(bandit.levels)
        if is_users(type(bandit.rewards)) or is_users(type(model)):
            with problem._computing():
                check_own_parts(bandit.rewards, model, bandit.arms, bandit.levels[-1])
        return problem

    @property
    def top(self) -> int | None:
        return self.question.highest.top

    @property
    def epsilon(self) -> float:
        return float(self.question.highest.epsilon or 0)

    @property
    def scope(self) -> Scope:
        return Scope.of(self.top, self.model.one_parameter_family)

    @property
    def is_stock(self) -> bool:
        return provenance.is_stock(self.bandit.rewards, self.model) and not is_users(type(self.question))

    @property
    def is_well_specified(self) -> bool:
        """Whether the rewards follow the very family that the rule assumes."""
        return bool(law := self.bandit.rewards.law) and law == self.model.one_parameter_family

    @property
    def departures(self) -> dict[str, Part]:
        """The question and the model, where they are not the usual ones."""
        family = self.model.one_parameter_family
        parts = {
            "question": not self.top and self.question,
            "assume": not (family and family == self.bandit.family) and self.model,
        }
        return {key: part for key, part in parts.items() if part}

    @cached_property
    def good_arms(self) -> int | None:
        return self.top and self.bandit.good_arms(self.epsilon, self.top)

    @cached_property
    def tie(self) -> str | None:
        """Why no number of pulls can settle the question, if so."""
        if self.top:
            is_tied = not self.epsilon and self.good_arms != self.top
            return f"the mean {self.bandit.ranked_mean(self.top)} is tied for place {self.top}" if is_tied else None
        with self._computing():
            least = least_cost(self.question, self.bandit.means)
        if math.isnan(least):
            raise InputError(f"{definition_place(self.question)}: a piece has a NaN, or an arm that does not exist")
        if least == math.inf:
            raise InputError(f"{definition_place(self.question)}: no piece counts under the true answer: check `where`")
        return None if least > 0 else f"these means lie in a piece of {self.question.name}, as on a tie"

    @cached_property
    def optimal_weights(self) -> OptimalWeights | None:
        """Where T* bounds the cost."""
        return None if self._caveat is None or self.tie else self.solve()

    def solve(self) -> OptimalWeights:
        """w* and T* under the model."""
        if self.tie:
            raise InputError(f"{self.tie}, so T* is infinite" + (": give a slack with --epsilon" if self.top else ""))
        with self._computing():
            return replace(solve_bandit(self.bandit, self.model, self.question, solve_quickly), caveat=self._caveat)

    def setting(self, criterion: Criterion) -> Setting:
        delta, family = criterion.delta or 1.0, self.model.one_parameter_family
        asked = self.good_arms, self.top, criterion.budget
        return Setting(self.bandit.arms, self.epsilon, delta, family, *asked, self._width, self._doubt)

    def require(self, scope: Scope, who: str) -> None:
        if not scope.holds(self.scope):
            option = "--top" if self.scope is Scope.TOP_ARMS else "--assume" if self.top else "--question"
            raise InputError(f"{who} does not take {option} here, since it is for {scope.value}")

    def require_law(self, who: str) -> Any:
        """The family of the rewards, for whatever works from that and not from draws."""
        self.require(Scope.BEST_ARM, who)
        if not (rewards := self.bandit.rewards).law:
            fault = f"{rewards.name} draws its own" if rewards.own_method else f"{rewards.name} arms have none"
            raise InputError(f"{who} needs a built-in family's rewards, and {fault}: use plain trials")
        return rewards.law

    @property
    def _caveat(self) -> str | None:
        return self.question.caveat if self.is_well_specified else None

    @cached_property
    def _doubt(self) -> Guarantee | None:
        if misfit := self.model.misfit(self.bandit.rewards):
            return Guarantee("outside-assumptions", misfit)
        if is_users(type(self.question)):
            return Guarantee("heuristic", f"the proofs need the pieces of {self.question.name} to be complete")
        return None

    @cached_property
    def _width(self) -> int:
        if self.top:
            return Setting.width
        with self._computing():
            return len(
                jax.eval_shape(lambda means: jnp.zeros(pieces_at(self.question, means).width), self.bandit.means)
            )

    @contextmanager
    def _computing(self) -> Iterator[None]:
        mark = None if self.is_stock else new_mark()
        culprit = next(iter(self.departures.values()), None) if mark else None
        # A problem can be stated inside a user's `jit`.
        with jax.core.eval_context(), on_host(), reading(mark), user_code.reported(culprit):
            yield


def make_question(given: object, options: Options | None = None, files: UserFiles | None = None) -> Question:
    if isinstance(given, str) and not names_a_file(given):
        raise InputError(
            f"a question is given as FILE.py:NAME, not {given!r}: --top and --epsilon state the built-in ones"
        )
    return make_part(Question, given, options, files)


def make_model(
    rewards: Rewards,
    given: object,
    sigma: object = None,
    options: Options | None = None,
    files: UserFiles | None = None,
) -> Model:
    """From a user's `Model` or its `FILE.py:NAME`, or from a family or its name. None is the usual one."""
    usual = rewards.usual_family
    if isinstance(given, Model) or names_a_file(given):
        model = make_part(Model, given, options, files)
        if sigma is not None:
            raise InputError(f"assume-sigma is for a gaussian model: set the options of {model.name}")
    elif given is None and usual is None:
        raise InputError(f"say what a rule is to assume of {rewards.name} rewards, as in --assume gaussian")
    else:
        family = make_family(usual if given is None or (usual and str(given).lower() == usual.name) else given, options)
        # The informational threshold needs rewards of 0 and 1. Any others in that range get the one that covers them.
        is_bounded = family == Bernoulli() and usual != Bernoulli()
        model = OneParameter((Bounded() if is_bounded else family).with_sigma(sigma))
    if rewards.lowest < model.lowest or rewards.highest > model.highest:
        ranges = (f"[{each.lowest:g}, {each.highest:g}]" for each in (rewards, model))
        raise InputError("{} rewards lie in {}, and that model is for {}: assume another".format(rewards.name, *ranges))
    return model


def check_epsilon(epsilon: object) -> float:
    slack = values.number("epsilon", epsilon)
    if slack < 0:
        raise InputError(f"epsilon must be 0 or more, not {epsilon}")
    return slack + 0.0
