"""The options that state a problem, shared by the commands that take one."""

import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from jaxbandit.cli import options as o
from jaxbandit.errors import InputError

if TYPE_CHECKING:
    from jaxbandit.custom.user_files import UserFiles
    from jaxbandit.studies.experiment import Experiment
    from jaxbandit.studies.problem import Problem


class Stated(NamedTuple):
    problem: "Problem"
    options: dict[str, str]
    """Those of `--set` that are left for the algorithm."""
    files: "UserFiles"


def takes(name: str, reader: Callable[..., Any], without: tuple[str, ...] = ()) -> Callable[..., Any]:
    """Gives a command the options of `reader` in place of its parameter `name`, which gets what `reader` returns."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        shared = [each for each in inspect.signature(reader).parameters.values() if each.name not in without]
        own = [each for each in inspect.signature(command).parameters.values() if each.name != name]
        parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in shared + own]

        @functools.wraps(command)
        def expanded(**given: Any) -> Any:
            value = reader(**{each.name: given.pop(each.name) for each in shared if each.name in given})
            return command(**{name: value}, **given)

        del expanded.__wrapped__
        expanded.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        expanded.__annotations__ = {each.name: each.annotation for each in parameters}
        return expanded

    return decorate


def read_problem(
    means: o.Means = None,
    means_file: o.MeansFile = None,
    column: o.Column = None,
    out_of: o.OutOf = None,
    counts_file: o.CountsFile = None,
    outcomes: o.Outcomes = None,
    family: o.Family = None,
    sigma: o.Sigma = None,
    assume: o.Assume = None,
    assume_sigma: o.AssumeSigma = None,
    epsilon: o.Epsilon = "0",
    top: o.Top = "1",
    question: o.Question = None,
    settings: o.Settings = None,
) -> Stated:
    from jaxbandit.bandits import reading
    from jaxbandit.bandits.bandit import Bandit, make_rewards
    from jaxbandit.custom.user_files import UserFiles
    from jaxbandit.studies.problem import Problem, make_model, make_question

    options, files = o.read_settings(settings), UserFiles()

    def options_of(part: str) -> dict[str, str]:
        return {key.partition(".")[2]: options.pop(key) for key in list(options) if key.startswith(f"{part}.")}

    sources = {"--means": means, "--means-file": means_file, "--counts-file": counts_file}
    given = [option for option, value in sources.items() if value is not None]
    if not given:
        raise InputError("the arms are missing: give their means, as in --means 0.5,0.45,0.4, or a --means-file")
    if len(given) > 1:
        raise InputError(f"give {given[0]} or {given[1]}, not both")
    for option, value, needs in (
        ("--column", column, "--means-file"),
        ("--out-of", out_of, "--means-file"),
        ("--outcomes", outcomes, "--counts-file"),
    ):
        if value is not None and sources[needs] is None:
            raise InputError(f"{option} {value} goes with {needs}, not with {given[0]}")
    if counts_file is None:
        rewards = make_rewards(family or "bernoulli", sigma, options_of("family"), files)
        bandit = (
            Bandit(means or "", rewards)
            if means_file is None
            else reading.read_bandit(means_file, column, out_of, rewards)
        )
    else:
        bandit = reading.read_counts(counts_file, outcomes)
        if sigma or (family and family.lower() != bandit.rewards.name):
            raise InputError("a counts file gives each arm's whole distribution: leave out --family and --sigma")
    asked = None if question is None else make_question(question, options_of("question"), files)
    model = make_model(bandit.rewards, assume, assume_sigma, options_of("assume"), files)
    return Stated(Problem.checked(bandit, epsilon, top, asked, model), options, files)


@takes("stated", read_problem)
def read_experiment(
    stated: Stated,
    algorithm: o.AlgorithmName,
    max_pulls: o.MaxPulls = None,
    seed: o.Seed = "0",
    engine: o.Engine = "auto",
    method: o.Method = "monte-carlo",
    backend: o.Backend = "auto",
) -> "Experiment":
    from jaxbandit.studies.catalogue import make_algorithm, make_experiment

    how: dict[str, Any] = {"seed": seed, "max_pulls": max_pulls, "engine": engine, "method": method, "backend": backend}
    return make_experiment(make_algorithm(algorithm, stated.options, stated.files), stated.problem, **how)
