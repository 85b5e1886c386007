"""What a sweep will take, from a model of each engine's cost. Nothing is sampled or compiled for it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from typing import Any

from jaxbandit.core.algorithm import Criterion
from jaxbandit.engines.elimination.job import BatchJob
from jaxbandit.engines.elimination.ranking import Levels
from jaxbandit.engines.runtime.devices import find_workers
from jaxbandit.stats.tally import Tally
from jaxbandit.stats.verdict import Judge, next_checkpoint
from jaxbandit.stats.weighted import WeightedTally, WeightSum
from jaxbandit.studies.experiment import Experiment
from jaxbandit.studies.rule_experiment import RuleExperiment
from jaxbandit.studies.simulation import MAX_TRIALS
from jaxbandit.sweeps.plan import PlannedCell, by_shared_trials

# Seconds on one CPU core: an arm of a sequential step, an arm of a round, and a distinct mean of a round.
_STEP_SECONDS, _ARM_SECONDS, _LEVEL_SECONDS = 1e-8, 6e-8, 1e-6
_PROCESS_BYTES, _LANE_ARM_BYTES, _RUN_BYTES = 500 * 2**20, 400, 100


@dataclass(frozen=True)
class Estimate:
    planned: PlannedCell
    trials_to_hold: int | None
    """The fewest trials that can give `holds`; None if no count of errors decides the cell."""
    seconds: float
    """On this machine's CPU cores, without compilation. Cells that share trials split their time."""
    memory_bytes: int

    def to_json(self) -> dict[str, Any]:
        cell = self.planned.cell
        return {
            "label": cell.labels["algorithm"],
            "instance": cell.labels["instance"],
            **cell.facts["result"],
            "engine": cell.identity["engine"],
            "asked_trials": cell.goal.trials,
            "stored_trials": self.planned.stored,
            "trials_to_hold": self.trials_to_hold,
            "estimated_seconds": self.seconds,
            "estimated_bytes": self.memory_bytes,
            "cell": cell.id,
        }


def estimate_sweep(cells: Sequence[PlannedCell]) -> list[Estimate]:
    estimates = {each.planned.cell.id: each for group in by_shared_trials(cells) for each in _estimate_group(group)}
    return [estimates[planned.cell.id] for planned in cells]


def _estimate_group(group: Sequence[PlannedCell]) -> Iterator[Estimate]:
    experiment, cores = group[0].recipe.experiment(), find_workers("cpu")
    job = experiment.job([planned.cell.criterion for planned in group])
    trials = max(map(_expected_trials, group))
    workers = max(1, min(len(cores), job.most_workers(cores[0])))
    if isinstance(job, BatchJob):
        trial_seconds, trial_bytes = _schedule_seconds(experiment, job), job.source.bytes_per_trial
    else:
        trial_seconds, trial_bytes = (
            _rule_seconds(experiment, group[-1].cell.criterion),
            _LANE_ARM_BYTES * experiment.bandit.arms,
        )
    working = workers * job.width(cores[0], trials) * trial_bytes + _RUN_BYTES * len(experiment.bandit.levels)
    for planned in group:
        judge, seconds = planned.cell.judge, trials * trial_seconds / workers / len(group)
        yield Estimate(
            planned, _trials_to_hold(judge) if planned.cell.counts_errors else None, seconds, _PROCESS_BYTES + working
        )


def _expected_trials(planned: PlannedCell) -> int:
    """A cell that runs until its verdict is taken to make no error, as one with a proved guarantee nearly does."""
    cell = planned.cell
    if cell.verdict_at or not cell.goal.until_verdict:
        return planned.missing
    needed = _trials_to_hold(cell.judge) if cell.counts_errors else _trials_to_settle(cell.judge)
    return max(0, min(next_checkpoint(min(needed, cell.target) - 1), cell.target) - planned.stored)


@cache
def _trials_to_hold(judge: Judge) -> int:
    return int(judge.trials_to_hold())


@cache
def _trials_to_settle(judge: Judge) -> int:
    """Under importance sampling, with equal weights far under δ."""
    trials, weight = 0, Fraction(judge.delta) / 1000
    while True:
        trials = next_checkpoint(trials)
        sums = WeightSum(trials * weight, trials * weight**2)
        if trials >= MAX_TRIALS or judge.is_settled(Tally(trials, weighted=WeightedTally(sums, sums))):
            return trials


def _schedule_seconds(experiment: Experiment, job: BatchJob) -> float:
    rounds = job.source.plan.rounds
    if job.engine == "groups":
        return _LEVEL_SECONDS * len(Levels.of(experiment.bandit).means) * len(rounds)
    return _ARM_SECONDS * sum(step.arms for step in rounds)


def _rule_seconds(experiment: RuleExperiment, criterion: Criterion) -> float:
    """A rule stops near t = T*·β(t, δ), and β is about its level plus log t."""
    problem, bandit, pulls = experiment.problem, experiment.bandit, float(experiment.cap(criterion))
    if criterion.delta and not problem.tie:
        # Where there is no T*, the sum of 1/gap² is of its size.
        solved, gaps = (
            problem.optimal_weights,
            abs(bandit.means - bandit.ranked_mean(problem.top or 1)) + problem.epsilon,
        )
        time = max(solved.characteristic_time if solved else sum(gaps[gaps > 0] ** -2), bandit.arms)
        level = experiment.algorithm.checked_level(problem.setting(criterion))
        pulls = min(pulls, time * (max(0.0, level) + math.log(time)))
    return _STEP_SECONDS * bandit.arms * pulls
