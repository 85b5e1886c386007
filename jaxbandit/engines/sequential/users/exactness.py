"""Results that should be whole numbers, and that a backend may round to just under one: 2³, 49/49 or log₂ 8.

A rule that floors such a result would take another course on each backend.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array, lax
from jax.extend import core

from jaxbandit.engines.sequential.users.equations import CALLS, author, opened, programs_in

_BASES = (2, 10)


def rounds_to_whole(program: Any, is_users: bool = False) -> bool:
    """Whether a user's code in this jaxpr makes a whole number of a float. Other code need not pay for exactness."""
    for equation in opened(program).eqns:
        name = equation.primitive.name
        found: object
        if name in CALLS:
            found = (is_users or author(equation)) and rounds_to_whole(equation.params[CALLS[name]], is_users=True)
        elif name == "convert_element_type":
            kinds = equation.invars[0].aval.dtype.kind, equation.outvars[0].aval.dtype.kind
            found = kinds in (("f", "i"), ("f", "u")) and (is_users or author(equation))
        elif name in ("floor", "ceil", "round", "rem"):
            found = equation.outvars[0].aval.dtype.kind == "f" and (is_users or author(equation))
        else:
            found = any(rounds_to_whole(each, is_users) for each in programs_in(equation))
        if found:
            return True
    return False


def can_round(equation: Any, logs: Mapping[Any, Any]) -> bool:
    """Whether `made_exact` has something to do. `logs` has the argument of each earlier logarithm, by its result."""
    name = equation.primitive.name
    if name not in ("div", "mul", "exp2", "log2", "cbrt") or equation.outvars[0].aval.dtype.kind != "f":
        return False
    return name != "mul" or _base(equation, logs) is not None


def made_exact(
    equation: Any, result: Array, logs: Mapping[Any, Any], read: Callable[[Any], Array], operands: Sequence[Array]
) -> Array:
    """The result of an equation that `can_round`. `read` gives the value of a variable."""
    name = equation.primitive.name
    if name == "exp2":
        return lax.pow(jnp.full_like(operands[0], 2), operands[0])
    whole = jnp.round(result)
    if name == "cbrt":
        is_whole = whole * whole * whole == operands[0]
    elif name == "log2":
        is_whole = _is_power(operands[0], 2, whole)
    elif base := _base(equation, logs):
        is_whole = _is_power(read(logs[equation.invars[0]]), base, whole)
    else:
        is_whole = whole * operands[1] == operands[0]
    return lax.select(is_whole, whole, result)


def _is_power(number: Array, base: int, exponent: Array) -> Array:
    return (exponent >= 0) & (jnp.round(jnp.float64(base) ** exponent.astype(jnp.float64)) == number)


def _base(equation: Any, logs: Mapping[Any, Any]) -> int | None:
    """Of a logarithm that is written as log(x)/log(base), or as log(x) times the inverse of that."""
    logarithm, scale = equation.invars
    if isinstance(logarithm, core.Literal) or logarithm not in logs:
        return None
    if isinstance(scale, core.Literal) and not jnp.shape(scale.val):
        value = float(scale.val)
    elif not isinstance(scale, core.Literal) and isinstance(base := logs.get(scale), core.Literal):
        value = math.log(float(base.val)) if not jnp.shape(base.val) and base.val > 0 else 0
    else:
        return None
    power = 1 if equation.primitive.name == "div" else -1
    return next((base for base in _BASES if math.isclose(value, math.log(base) ** power, rel_tol=1e-7)), None)
