"""An array of K integers names K arms. One that is made of nothing but flags may be meant as a mask."""

from typing import Any

import numpy as np
from jax.extend import core

from jaxbandit.engines.sequential.users.equations import CALLS, opened, programs_in

# These count or search, and so make arms' numbers out of flags. What a loop makes is not followed.
_NUMBERING = ("iota", "argmax", "argmin", "reduce_sum", "cumsum", "dot_general", "top_k", "sort", "while", "scan")
# The operands whose values reach the result, where the others only choose among them.
_DATA = {
    "select_n": slice(1, None),
    "gather": slice(1),
    "dynamic_slice": slice(1),
    "dynamic_update_slice": slice(2),
    **{f"scatter{kind}": slice(0, 3, 2) for kind in ("", "-add", "-sub", "-mul", "-min", "-max")},
}


def made_of_flags(program: Any, arguments: list[bool] | None = None) -> list[bool]:
    """For each result of a jaxpr, whether all its values come from booleans and constants that name no arms."""
    jaxpr = opened(program)
    known = dict(zip(jaxpr.constvars, map(_is_flags, getattr(program, "consts", ())), strict=False))
    known.update(zip(jaxpr.invars, arguments or (), strict=False))

    def is_flags(atom: Any) -> bool:
        if isinstance(atom, core.Literal):
            return _is_flags(atom.val)
        return atom.aval.dtype == bool or known.get(atom, False)

    for equation in jaxpr.eqns:
        name = equation.primitive.name
        operands = [is_flags(atom) for atom in equation.invars]
        if name in CALLS:
            results = made_of_flags(equation.params[CALLS[name]], operands)
        elif name == "cond":
            branches = (made_of_flags(branch, operands[1:]) for branch in programs_in(equation))
            results = [all(options) for options in zip(*branches, strict=True)]
        else:
            results = [name not in _NUMBERING and all(operands[_DATA.get(name, slice(None))])] * len(equation.outvars)
        known.update(zip(equation.outvars, results, strict=True))
    return [is_flags(atom) for atom in jaxpr.outvars]


def _is_flags(constant: Any) -> bool:
    """Of two arms, [0, 1] is taken to name both."""
    if getattr(constant, "dtype", np.dtype(int)).kind not in "biuf":
        return False
    values = np.asarray(constant)
    return bool(np.isin(values, (0, 1)).all()) and sorted(values.ravel().tolist()) != [0, 1]
