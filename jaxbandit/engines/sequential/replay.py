"""One trial of a run again, in the engine's own compiled program, so that it is the very same trial."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxbandit.engines.compiler import Compiler
from jaxbandit.engines.devices import own_settings
from jaxbandit.engines.sequential.job import SequentialJob, finish
from jaxbandit.engines.sequential.rewards import Rewards
from jaxbandit.engines.sequential.trial import CENSORED


class StepRecord(NamedTuple):
    """A trial after `pulls` pulls."""

    pulls: int
    counts: list[int]
    means: list[float]
    evidence: float
    threshold: float
    """The rule acts when its evidence passes its threshold."""
    answer: int | None
    """Set in the last record, unless the trial was censored."""
    confidence: float | None = None
    """1 − the δ at which the rule would have stopped here, if it can say."""


def replay(job: SequentialJob, number: int, device: Any, next_stop: Callable[[int], int]) -> Iterator[StepRecord]:
    """Records of trial `number` at its start and its end, and in between at `next_stop(pulls)` after each."""
    compiler, last = Compiler(), int(job.inputs.max_pulls)
    lanes, waiting, cap, shown = None, range(number, number + 1), len(job.good), 0
    while True:
        # A lower cap pauses the trial: see `Program.step`.
        paused = replace(job, inputs=job.inputs._replace(max_pulls=np.int32(cap)))
        with own_settings():
            lanes = finish(paused.alone(compiler, device, lanes), waiting)
            trial = jax.tree.map(lambda array: array[..., 0], lanes.trial)
            if trial.status < CENSORED:
                raise job.fault(number, 0, compiler, device)
        waiting, status, pulls = range(0), int(trial.status), int(trial.pulls)
        if pulls > shown:
            means = (trial.sums / (trial.counts * Rewards(job.program.family, job.inputs.means).units)).tolist()
            answer = None if status == CENSORED else status
            yield StepRecord(pulls, trial.counts.tolist(), means, float(trial.evidence), float(trial.threshold), answer)
        if status != CENSORED or cap == last:
            return
        # A step of many pulls can be far over the cap, so the room doubles until it fits.
        shown, cap = pulls, min(last, max(next_stop(pulls), cap + max(1, cap - pulls)))
        lanes = lanes._replace(busy=np.arange(len(lanes.busy)) == 0, level_index=np.zeros_like(lanes.level_index))
