"""Multiplies the settings of a grid out into experiments."""

import math
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from jaxbandit import values
from jaxbandit.bandits.kinds import KINDS, make_rewards
from jaxbandit.core.algorithm import Algorithm
from jaxbandit.core.model import Model
from jaxbandit.core.question import Question
from jaxbandit.core.rewards import Rewards
from jaxbandit.core.schedule import Schedule
from jaxbandit.custom import provenance
from jaxbandit.custom.description import describe, labelled
from jaxbandit.custom.options import make_part
from jaxbandit.custom.part import Part
from jaxbandit.custom.user_code import is_users
from jaxbandit.custom.user_files import UserFiles, names_a_file
from jaxbandit.engines.runtime.tracing import new_mark
from jaxbandit.errors import InputError, unknown_name
from jaxbandit.problem.families import FAMILIES, Family
from jaxbandit.studies.catalogue import make_experiment
from jaxbandit.studies.stating import MODELS, own_question
from jaxbandit.sweeps.axes import MAX_CELLS
from jaxbandit.sweeps.file import PartEntry, Settings, SweepFile
from jaxbandit.sweeps.instances import Given, Instance

_STATING_AXES = "epsilon", "top", "above", "feedback_every"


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

    @property
    def label(self) -> str:
        return self.instance.label or self.instance.describe(_bandit(self))


@lru_cache(maxsize=1)
def _bandit(recipe: BanditRecipe) -> Any:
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
                name = (
                    getattr(made.itself, "name", entry.name) if isinstance(entry.name, str) else entry.name.short_label
                )
                yield made, labelled(entry.label or name, describe(shown))

    def marked(self, part: Part) -> Made:
        return self._make(type(part), part, {})

    def _make(self, kind: type[Part], name: Any, options: dict[str, Any]) -> Made:
        # An object's repr need not say all that it does.
        given = {"": name, **options}
        key = repr([kind, {key: id(each) if isinstance(each, Part) else each for key, each in given.items()}])
        if key not in self._made:
            part: Any
            if isinstance(name, Part):
                part = make_part(
                    Family if isinstance(name, Family) and kind in (Rewards, Model) else kind,
                    name,
                    options,
                    self._files,
                )
            elif kind is Question:
                part = own_question(name, options, self._files)
            elif kind is Algorithm or names_a_file(name):
                part = make_part(kind, name, options, self._files)
            elif name.lower() not in (known := KINDS if kind is Rewards else MODELS):
                raise unknown_name("family" if kind is Rewards else "model", name, known)
            else:
                part = (
                    make_part(Family if name.lower() in FAMILIES else kind, name, options) if options else name.lower()
                )
            self._made[key] = Made(part, getattr(name, "name", name), new_mark(), getattr(part, "options", {}))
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

    bandits = sum(
        (len(settings.arms) if instance.scales else 1)
        * choices([entry])
        * math.prod(map(len, _own(entry.reference, settings)))
        for instance in settings.instances
        for entry in _families(instance, settings)
    )
    # An axis that is missing must not hide the size of the others; it is refused later.
    parts = map(choices, (settings.algorithms, settings.question, settings.assume))
    axes = (len(getattr(settings, key)) for key in (*_STATING_AXES, "delta", "seed", "budget", "assume_sigma"))
    structures = sum(len(_slopes(name, settings)) for name in settings.structure)
    return math.prod(max(1, size) for size in (bandits, structures, *parts, *axes))


def _families(instance: Instance, settings: Settings) -> list[PartEntry]:
    if isinstance(instance, Given):
        return [PartEntry(name=instance.given.rewards)]
    return settings.family or [PartEntry(name=instance.usual_family)]


def _if_taken(option: str, name: str, given: list[Any]) -> Sequence[Any]:
    """A list of families may mix those that have a σ or a shape with those that do not."""
    return given if given and option in getattr(KINDS.get(name.lower()), "options", ()) else [None]


def _own(family: str, settings: Settings) -> tuple[Sequence[Any], Sequence[Any]]:
    return _if_taken("sigma", family, settings.sigma), _if_taken("shape", family, settings.shape)


def _slopes(structure: str, settings: Settings) -> Sequence[float | None]:
    """A list of structures may mix `lipschitz` with those that have no slope."""
    return (
        settings.slope
        if settings.slope and (structure == "lipschitz" or "lipschitz" not in settings.structure)
        else [None]
    )


def _recipes(place: str, settings: Settings, catalogue: _Catalogue) -> Iterator[Recipe]:
    needed = {
        "algorithms": settings.algorithms,
        "instance": settings.instances,
        "delta": settings.delta or settings.budget,
    }
    for key, is_given in needed.items():
        if not is_given:
            raise InputError(f"{key} is missing")
    if settings.budget and settings.max_trials:
        raise InputError("a budget has no verdict to wait for: give trials, not max_trials")
    if any(isinstance(each, Given) for each in settings.instances) and (
        settings.family or settings.sigma or settings.shape
    ):
        raise InputError("a bandit object has its own rewards: leave out family, sigma and shape")
    families = [entry for instance in settings.instances for entry in _families(instance, settings)]
    for option, given, entries, mend in (
        ("sigma", settings.sigma, families, 'is for Gaussian arms: add family = "gaussian"'),
        ("sigma", settings.assume_sigma, settings.assume or families, 'is for Gaussian arms: add assume = "gaussian"'),
        ("shape", settings.shape, families, "is for beta, student or lognormal rewards: name such a family"),
    ):
        if given and not any(_if_taken(option, entry.reference, given) is given for entry in entries):
            raise InputError(f"a {option} {mend}, or leave it out")
    algorithms, usual = list(catalogue.each(Algorithm, settings.algorithms)), [Made(None, "", None, {})]
    questions = [made for made, _ in catalogue.each(Question, settings.question)] or usual
    models = [made for made, _ in catalogue.each(Model, settings.assume)] or usual
    for (bandit, family), question, model in product(_bandits(settings, catalogue), questions, models):
        parts = {"family": family, "question": question, "assume": model}
        own = {
            key: made for key, made in parts.items() if is_users(type(made.itself)) and isinstance(made.itself, Part)
        }
        if (prior := getattr(getattr(bandit.instance, "given", None), "prior", None)) and not provenance.is_stock(
            prior
        ):
            own["prior"] = catalogue.marked(prior)
        for sigma, asked, seed, (algorithm, label) in product(
            _if_taken("sigma", model.reference or family.reference, settings.assume_sigma),
            _asked(settings),
            settings.seed,
            algorithms,
        ):
            stated = {**asked, "question": question.itself, "assume": model.itself, "assume_sigma": sigma}
            yield Recipe(place, settings, bandit, algorithm, label, seed, stated, own)


def _asked(settings: Settings) -> Iterator[dict[str, Any]]:
    flags = {"all_good": settings.all_good, "continuous": settings.continuous}
    for structure in settings.structure or [""]:
        axes = {key: getattr(settings, key) or [None] for key in _STATING_AXES} | {
            "slope": _slopes(structure, settings)
        }
        for chosen in product(*axes.values()):
            yield {**dict(zip(axes, chosen, strict=True)), "structure": structure, **flags}


def _bandits(settings: Settings, catalogue: _Catalogue) -> Iterator[tuple[BanditRecipe, Made]]:
    scaling = any(instance.scales for instance in settings.instances)
    if scaling and not settings.arms:
        raise InputError("arms is missing: an instance with a kind or with between needs it, as in arms = [10, 1000]")
    for instance in settings.instances:
        for family, _ in catalogue.each(Rewards, _families(instance, settings)):
            sizes = settings.arms if instance.scales else [0]
            for sigma, shape, arms in product(*_own(family.reference, settings), sizes):
                recipe = BanditRecipe(instance, arms, make_rewards(family.itself, sigma, shape))
                if not scaling and settings.arms and settings.arms != [_bandit(recipe).arms]:
                    raise InputError(f"the instance has {_bandit(recipe).arms:,} means: leave out arms, or use a kind")
                yield recipe, family
