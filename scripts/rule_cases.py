"""A small problem for every built-in rule, on every family and with every option that changes its program."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import jaxbandit as jb
from jaxbandit.core.algorithm import Criterion
from jaxbandit.studies.catalogue import ALGORITHMS, make_algorithm, make_experiment
from jaxbandit.studies.experiment import Experiment

MEANS = {
    "bernoulli": [0.5, 0.8, 0.6, 0.2],
    "gaussian": [0.2, 1.0, 0.5, -0.5],
    "poisson": [1.5, 3.0, 2.0, 0.5],
    "exponential": [1.0, 3.0, 1.7, 0.5],
}
SLIDES = "track-and-stop", "chernoff-racing", "kl-lucb", "kl-racing", "uniform"
STARS = [[4, 3, 3], [1, 2, 7], [3, 2, 5], [7, 2, 1]]


@dataclass(frozen=True)
class Case:
    name: str
    family: str
    means: list[Any]
    settings: dict[str, str] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def label(self) -> str:
        extras = [f"{key}={value}" for key, value in (self.settings | self.options).items()]
        return ", ".join([self.name, self.family, *extras])

    @property
    def delta(self) -> float | None:
        return None if "budget" in self.options else 0.5

    def problem(self) -> tuple[Any, jb.Bandit]:
        bandit = jb.Bandit.from_counts(self.means) if self.family == "finite" else jb.Bandit(self.means, self.family)
        return make_algorithm(self.name, self.settings), bandit

    def experiment(self) -> Experiment:
        return make_experiment(*self.problem(), **{key: each for key, each in self.options.items() if key != "budget"})

    def criteria(self, experiment: Experiment) -> list[Criterion]:
        return experiment.criteria(self.delta, self.options.get("budget"))


def cases(every_family: bool) -> Iterator[Case]:
    """Without `every_family`, only the five rules of the slides get more than Bernoulli arms."""
    for rule in (kind for kind in ALGORITHMS.values() if issubclass(kind, jb.SequentialRule)):
        # The heuristic threshold errs often enough to compare.
        settings = {"threshold": "heuristic"} if hasattr(rule, "threshold") else {}
        options = {} if rule.takes_delta else {"budget": 40}
        families = MEANS | {"finite": STARS}
        for family, means in (
            families.items() if every_family or rule.name in SLIDES else [("bernoulli", MEANS["bernoulli"])]
        ):
            case = Case(rule.name, family, means, settings, options)
            try:
                experiment = case.experiment()
                experiment.plain_job(case.criteria(experiment))
            except jb.InputError:  # The rule has no formula for this family.
                continue
            yield case
    for name, settings, options in (
        ("track-and-stop", {"tracking": "cumulative"}, {}),
        ("track-and-stop", {}, {"epsilon": 0.1}),
        ("lazy-mirror-ascent", {"optimiser": "adam"}, {}),
        ("kl-lucb", {}, {"top": 2}),
        ("uniform", {}, {"budget": 40}),
        ("track-and-stop", {"stopping": "elimination"}, {"top": 2}),
        ("eb-tci", {}, {"budget": 40}),
    ):
        yield Case(name, "bernoulli", MEANS["bernoulli"], {"threshold": "heuristic", **settings}, options)
