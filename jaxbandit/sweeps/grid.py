"""Multiplies the settings of a grid out into experiments."""

import math
from collections.abc import Hashable, Iterator, Sequence, Sized
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from jaxbandit import values
from jaxbandit.bandits.bandit import Bandit, make_rewards
from jaxbandit.core.algorithm import Algorithm
from jaxbandit.core.model import Model
from jaxbandit.core.question import Question
from jaxbandit.core.rewards import Rewards
from jaxbandit.core.schedule import Schedule
from jaxbandit.custom import provenance
from jaxbandit.custom.description import labelled
from jaxbandit.custom.options import make_part
from jaxbandit.custom.part import Part
from jaxbandit.custom.user_files import UserFiles, names_a_file
from jaxbandit.engines.runtime.tracing import new_mark
from jaxbandit.errors import InputError
from jaxbandit.problem.families import FAMILIES, make_family
from jaxbandit.studies.catalogue import make_experiment
from jaxbandit.studies.problem import make_question
from jaxbandit.sweeps.axes import MAX_CELLS
from jaxbandit.sweeps.file import PartEntry, Settings, SweepFile
from jaxbandit.sweeps.instances import Instance


class Made(NamedTuple):
    """A part of a sweep, made once in however many grids it stands."""

    itself: Any
    reference: str
    """Its name or `FILE.py:NAME`, as the file has it."""
    mark: Hashable
    options: dict[str, Any]


@dataclass(frozen=True, eq=False)
class BanditRecipe:
    instance: Instance
    arms: int
    rewards: Rewards


@lru_cache(maxsize=1)
def _bandit(recipe: BanditRecipe) -> Bandit:
    """Neighbouring cells share a bandit, and a whole grid of large ones would not fit in memory."""
    return recipe.instance.bandit(recipe.arms, recipe.rewards)


@dataclass(frozen=True, eq=False)
class Recipe:
    """An experiment that is built only when it is needed, and what the file asks of it."""

    place: str
    settings: Settings
    bandit: BanditRecipe
    algorithm: Made
    algorithm_label: str
    seed: int
    stated: dict[str, Any]
    """The arguments of `Problem.checked`."""
    own_parts: dict[str, Made]
    """Those of the family, the question and the model that come from files."""

    @property
    def users_parts(self) -> dict[str, Made]:
        """By the label that holds each one's version."""
        algorithm = {} if provenance.is_stock(self.algorithm.itself) else {"source": self.algorithm}
        return algorithm | {f"{key} source": made for key, made in self.own_parts.items()}

    def experiment(self) -> Any:
        # A grid may mix the two kinds of algorithm, so each takes only the keys that are meant for it.
        settings, algorithm = self.settings, self.algorithm
        own: dict[str, Any] = {"engine": settings.engine}
        if not isinstance(algorithm.itself, Schedule):
            own = {"max_pulls": None if settings.budget else settings.max_pulls, "backend": settings.backend}
        own |= {
            "mark": tuple(made.mark for made in (algorithm, *self.own_parts.values())),
            "options": algorithm.options,
        }
        return make_experiment(
            algorithm.itself, _bandit(self.bandit), seed=self.seed, method=settings.method, **self.stated, **own
        )


class _Catalogue:
    def __init__(self, folder: Path) -> None:
        self._files, self._made = UserFiles(folder), dict[str, Made]()

    def each(self, kind: type[Part], entries: list[PartEntry]) -> Iterator[tuple[Made, str]]:
        """With its label, which shows the options that the file gives; after the user's own, only those that vary."""
        for entry in entries:
            for choice in product(*entry.options.values()):
                made = self._make(kind, entry.name, options := dict(zip(entry.options, choice, strict=True)))
                shown = {key: value for key, value in options.items() if not entry.label or len(entry.options[key]) > 1}
                yield made, labelled(entry.label or getattr(made.itself, "name", entry.name), shown)

    def _make(self, kind: type[Part], name: str, options: dict[str, Any]) -> Made:
        if (key := repr([kind, name, options])) not in self._made:
            if kind in (Rewards, Model) and not names_a_file(name):
                family = make_family(name, options)
                part: Any = family if options else family.name
            else:
                part = (
                    make_question(name, options, self._files)
                    if kind is Question
                    else make_part(kind, name, options, self._files)
                )
            self._made[key] = Made(part, name, new_mark(), getattr(part, "options", {}))
        return self._made[key]


@contextmanager
def blame(place: str) -> Iterator[None]:
    """Puts the place in the file before any complaint about the input."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error


def expand(sweep: SweepFile, name: str, folder: Path = Path()) -> list[Recipe]:
    """A recipe for each combination of all keys but δ and the budget. `name` and `folder` are the file's."""
    places = [(f"{name}, {place}", settings) for place, settings in sweep.places()]
    size = sum(_size(settings) for _, settings in places)
    if size > MAX_CELLS:
        raise InputError(f"{name} has {values.format_count(size)} cells, past the limit of {MAX_CELLS:,}: split it up")
    recipes, catalogue = list[Recipe](), _Catalogue(folder)
    for place, settings in places:
        with blame(place):
            recipes += _recipes(place, settings, catalogue)
    return recipes


def _size(settings: Settings) -> int:
    def choices(entries: list[PartEntry]) -> int:
        return sum(math.prod(map(len, entry.options.values())) for entry in entries)

    instances = sum(len(settings.arms) if instance.scales else 1 for instance in settings.instance)
    families = sum(choices([entry]) * len(_sigmas(entry.name, settings.sigma)) for entry in settings.family)
    # An axis that is missing must not hide the size of the others; it is refused later.
    parts = map(choices, (settings.algorithms, settings.question, settings.assume))
    axes: tuple[Sized, ...] = (
        settings.epsilon,
        settings.delta,
        settings.seed,
        settings.top,
        settings.budget,
        settings.assume_sigma,
    )
    return math.prod(max(1, size) for size in (instances, families, *parts, *map(len, axes)))


def _sigmas(name: str, sigmas: list[float]) -> Sequence[float | None]:
    """A list of families may mix those that have a σ with those that do not."""
    return sigmas if sigmas and "sigma" in getattr(FAMILIES.get(name.lower()), "options", ()) else [None]


def _recipes(place: str, settings: Settings, catalogue: _Catalogue) -> Iterator[Recipe]:
    for key in ("algorithms", "instance", "budget" if settings.budget else "delta"):
        if not getattr(settings, key):
            raise InputError(f"{key} is missing")
    if settings.budget and settings.max_trials:
        raise InputError("a budget has no verdict to wait for: give trials, not max_trials")
    for key, entries, sigmas in (
        ("family", settings.family, settings.sigma),
        ("assume", settings.assume or settings.family, settings.assume_sigma),
    ):
        if sigmas and not any(_sigmas(entry.name, sigmas) is sigmas for entry in entries):
            raise InputError(f'a sigma is for Gaussian arms: add {key} = "gaussian", or leave it out')
    algorithms, usual = list(catalogue.each(Algorithm, settings.algorithms)), [Made(None, "", None, {})]
    questions = [made for made, _ in catalogue.each(Question, settings.question)] or usual
    models = [made for made, _ in catalogue.each(Model, settings.assume)] or usual
    for (bandit, family), question, model in product(_bandits(settings, catalogue), questions, models):
        parts = {"family": family, "question": question, "assume": model}
        own = {key: made for key, made in parts.items() if names_a_file(made.reference)}
        for sigma, epsilon, seed, top, (algorithm, label) in product(
            _sigmas(model.reference or family.reference, settings.assume_sigma),
            settings.epsilon,
            settings.seed,
            settings.top,
            algorithms,
        ):
            stated = {
                "epsilon": epsilon,
                "top": top,
                "question": question.itself,
                "assume": model.itself,
                "assume_sigma": sigma,
            }
            yield Recipe(place, settings, bandit, algorithm, label, seed, stated, own)


def _bandits(settings: Settings, catalogue: _Catalogue) -> Iterator[tuple[BanditRecipe, Made]]:
    scaling = any(instance.scales for instance in settings.instance)
    if scaling and not settings.arms:
        raise InputError("arms is missing: an instance with a kind needs it, as in arms = [10, 1000]")
    for instance, (family, _) in product(settings.instance, catalogue.each(Rewards, settings.family)):
        for sigma, arms in product(
            _sigmas(family.reference, settings.sigma), settings.arms if instance.scales else [0]
        ):
            recipe = BanditRecipe(instance, arms, make_rewards(family.itself, sigma))
            if not scaling and settings.arms and settings.arms != [_bandit(recipe).arms]:
                raise InputError(f"the instance has {_bandit(recipe).arms:,} means: leave out arms, or use a kind")
            yield recipe, family
