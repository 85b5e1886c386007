"""One trial of a run again, in the engine's own compiled program, so that it is the very same trial."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from jaxbandit.engines.runtime.compiler import Compiler
from jaxbandit.engines.runtime.devices import on_host, own_settings
from jaxbandit.engines.sequential.job import SequentialJob, finish
from jaxbandit.engines.sequential.lanes import first_trial
from jaxbandit.engines.sequential.trial import CENSORED, Trial


class StepRecord(NamedTuple):
    """A trial after `pulls` pulls."""

    pulls: int
    counts: list[int]
    means: list[float]
    evidence: float
    threshold: float
    """The rule acts when its evidence passes its threshold."""
    answer: int | None
    """The arm that the answer stands or falls by, in the last record of a trial that has one."""
    confidence: float | None = None
    """1 − the δ at which the rule would have stopped here, if it can say."""


def replay(
    job: SequentialJob, number: int, device: Any, next_stop: Callable[[int], int]
) -> tuple[list[StepRecord], Trial]:
    """Records of trial `number` at its start and its end, and in between at `next_stop(pulls)` after each. Also the
    trial as it ended."""
    compiler, inputs, records = Compiler(), job.inputs, list[StepRecord]()
    lanes, waiting, cap = None, range(number, number + 1), job.arms
    while True:
        # A lower cap pauses the trial: see `Program.step`.
        paused = replace(job, inputs=inputs._replace(max_pulls=np.int32(cap)))
        with own_settings():
            lanes = finish(paused.alone(compiler, device, lanes), waiting)
            trial = first_trial(lanes)
            is_last = trial.status != CENSORED or cap == inputs.max_pulls
            if is_last:
                with on_host():
                    status: Any = int(job.traced.judge(inputs, trial))
                    trial = trial._replace(status=status)
                    arm = inputs.question.telling_arm(trial.answer, trial.true_means(inputs))
            if trial.status < CENSORED:
                raise job.fault(number, job.limits[0], compiler, device)
        waiting, pulls = range(0), int(trial.pulls)
        if not records or pulls > records[-1].pulls:
            means = inputs.rewards.mean_of(trial.sums, trial.counts).tolist()
            answer = None if trial.status == CENSORED or arm is None else int(arm)
            records.append(
                StepRecord(pulls, trial.counts.tolist(), means, float(trial.evidence), float(trial.threshold), answer)
            )
        if is_last:
            return records, trial
        # A step of many pulls can be far over the cap, so the room doubles until it fits.
        cap = min(int(inputs.max_pulls), max(next_stop(pulls), cap + max(1, cap - pulls)))
        lanes = lanes._replace(busy=np.arange(len(lanes.busy)) == 0, level_index=np.zeros_like(lanes.level_index))
