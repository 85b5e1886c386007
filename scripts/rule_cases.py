"""A small problem for every built-in rule, on every family and with every option that changes its program."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import jaxbandit as jb
from jaxbandit.studies.catalogue import make_algorithm
from jaxbandit.algorithms.sequential import RULES
from jaxbandit.studies.experiment import Experiment

MEANS = {
    "bernoulli": [0.5, 0.8, 0.6, 0.2],
    "gaussian": [0.2, 1.0, 0.5, -0.5],
    "poisson": [1.5, 3.0, 2.0, 0.5],
    "exponential": [1.0, 3.0, 1.7, 0.5],
}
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
        return Experiment.checked(*self.problem(), **self.options)


def cases(every_family: bool) -> Iterator[Case]:
    """Without `every_family`, only the five rules of the slides get more than Bernoulli arms."""
    for place, rule in enumerate(RULES):
        # The heuristic threshold errs often enough to compare.
        settings = {"threshold": "heuristic"} if hasattr(rule, "threshold") else {}
        options = {} if rule.takes_delta else {"budget": 40}
        families = MEANS | ({"finite": STARS} if rule.takes_finite_arms else {})
        for family, means in families.items() if every_family or place < 5 else [("bernoulli", MEANS["bernoulli"])]:
            case = Case(rule.name, family, means, settings, options)
            try:
                experiment = case.experiment()
                experiment.sequential_job(experiment.deltas(case.delta))
            except jb.InputError:  # The rule has no formula for this family.
                continue
            yield case
    for name, settings, options in (
        ("track-and-stop", {"tracking": "cumulative"}, {}),
        ("track-and-stop", {}, {"epsilon": 0.1}),
        ("lazy-mirror-ascent", {"optimiser": "adam"}, {}),
        ("kl-lucb", {}, {"top": 2}),
        ("uniform", {}, {"budget": 40}),
    ):
        yield Case(name, "bernoulli", MEANS["bernoulli"], {"threshold": "heuristic", **settings}, options)
