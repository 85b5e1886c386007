"""Slips in users' rewards and models that JAX would let pass."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import checkify

from jaxbandit.core.model import Model, Statistics
from jaxbandit.core.rewards import Rewards
from jaxbandit.custom import user_code
from jaxbandit.custom.part import Part
from jaxbandit.engines.runtime.recent import Recent
from jaxbandit.engines.runtime.tracing import Trace
from jaxbandit.errors import InputError

_faults = Recent(256)


def check_own_parts(rewards: Rewards, model: Model, arms: int, mean: float) -> None:
    """Tries each on the last arm, which has this mean."""
    last, level = np.int32(min(arms, 2**31) - 1), np.float64(mean)

    def divergence(model: Model, mean: Any) -> Any:
        means = jnp.full(arms, mean)
        statistics = Statistics(jnp.ones(arms, jnp.int32), means, means, jax.vmap(model.summarise)(means))
        return model.divergence(statistics, jnp.asarray(last), mean)

    if user_code.is_users(type(rewards)):
        _check(rewards, lambda part, bits, mean: part.draw(bits, jnp.asarray(last), mean), arms, np.uint64(1), level)
    if user_code.is_users(type(model)) and arms < 2**20:
        _check(model, divergence, arms, level)


def _check(part: Part, method: Callable[..., Any], arms: int, *arguments: Any) -> None:
    with user_code.reported(part):
        trace, again = Trace(method, part, *arguments), Trace(method, part, *arguments)
    if trace.calls_python:
        return
    who = f"{user_code.definition_place(part)}: {part.name}"
    if trace != again:
        raise InputError(f"{who} changes from call to call, and is called only once: draw random numbers with JAX")
    checked = jax.jit(checkify.checkify(trace, checkify.index_checks))
    if _faults.get(trace, (), lambda: [checked(part, *arguments)[0].get()])[0]:
        raise InputError(f"{who} reads past the end of an array: give it an entry for each of the {arms:,} arms")
