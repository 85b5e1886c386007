"""A trial's start and step under a `Guard`. An overflow ends the trial, with its place's number as the evidence."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxbandit.engines.runtime.tracing import Trace
from jaxbandit.engines.sequential.trial import OVERFLOW, Inputs, Limit, Trial, updated
from jaxbandit.engines.sequential.users.exactness import rounds_to_whole
from jaxbandit.engines.sequential.users.guards import Guard


def guarded(start: Trace, step: Trace, repeats: bool, *examples: Any) -> tuple[Trace, Trace, list[str]]:
    """The two again, and the places where they can overflow.

    If the rule `repeats` its pulls, the engine rounds their number down. `examples` are the arguments of `start`.
    """
    guard = Guard(makes_exact=repeats or rounds_to_whole(start.program) or rounds_to_whole(step.program))
    if not (guard.changes(start.program) or guard.changes(step.program)):
        return start, step, []

    def run(trace: Trace, *arguments: Any) -> tuple[Trial, Array]:
        results, overflow = guard.run(trace.program, jax.tree.leaves(arguments))
        return jax.tree.unflatten(jax.tree.structure(trace.shapes), results), overflow

    def ended(trial: Trial, overflow: Array) -> Trial:
        return trial._replace(status=jnp.int32(OVERFLOW), evidence=overflow.astype(jnp.float64))

    def guarded_start(inputs: Inputs, key: Array, limit: Limit) -> Trial:
        trial, overflow = run(start, inputs, key, limit)
        return updated(overflow > 0, ended(trial, overflow), trial) if guard.places else trial

    def guarded_step(inputs: Inputs, key: Array, limit: Limit, trial: Trial) -> Trial:
        after, overflow = run(step, inputs, key, limit, trial)
        if not guard.places:
            return after
        overflow = jnp.where(trial.status == OVERFLOW, trial.evidence.astype(jnp.int32), overflow)
        return updated(overflow > 0, ended(trial, overflow), after)

    return Trace(guarded_start, *examples), Trace(guarded_step, *examples, start.shapes), guard.places
