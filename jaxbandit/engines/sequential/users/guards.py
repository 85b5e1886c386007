"""Runs a traced program again, with three changes to the equations that a user wrote.

- A signed integer that overflows is noted, with its place, once its value is used.
- A result that should be a whole number is one: see `exactness.py`.
- A loop in a branch that is not taken makes no turn. Trials side by side run all branches, and it might never end.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend import core

from jaxbandit.engines.kernel.control import scan_layout
from jaxbandit.engines.sequential.users.equations import CALLS, author, opened, programs_in
from jaxbandit.engines.sequential.users.exactness import can_round, made_exact

_GROWING = ("add", "sub", "mul", "square", "integer_pow", "cumsum", "cumprod", "reduce_sum", "reduce_prod")
_SCATTERS = {"scatter-add": lax.scatter_add, "scatter-sub": lax.scatter_sub, "scatter-mul": lax.scatter_mul}
# JAX's `%` and `//` add and subtract, and mend their own rounding.
_NEVER_GROWING = ("remainder", "floor_divide")
_CONTROL = ("cond", "while", "scan")


class _Value(NamedTuple):
    array: Any
    spoilt: Any = None
    """For each element, the number of the place where it overflowed, or 0. None if it cannot have."""


class _Site(NamedTuple):
    """Where in the whole program a part of it runs."""

    author: str | None = None
    """The user's line that called it, where that was through `jit` or the like."""
    is_taken: Any = None
    """Whether the branches and loops around it lead here. None outside them all."""
    makes_exact: bool = True


class Guard:
    """`places` lists where an overflow can be found. They are numbered from 1."""

    def __init__(self, makes_exact: bool = True) -> None:
        self._outermost = _Site(makes_exact=makes_exact)
        self.places: list[str] = []
        self._overflow: Any = None

    def changes(self, program: Any) -> bool:
        """Whether it would change anything in this jaxpr."""
        return _any_needs_guard(program, self._outermost)

    def run(self, program: Any, arguments: Sequence[Array]) -> tuple[list[Array], Array]:
        """The results of a closed jaxpr, and the number of a place where it overflowed, or 0."""
        return self._apart(program, arguments, self._outermost, jnp.int32(0))

    def _apart(
        self, program: Any, arguments: Sequence[Array], site: _Site, overflow: Array
    ) -> tuple[list[Array], Array]:
        """For a body that JAX traces on its own."""
        outer, self._overflow = self._overflow, overflow
        results = [self._used(each) for each in self._inline(program, [*map(_Value, arguments)], site)]
        overflow, self._overflow = self._overflow, outer
        return results, overflow

    def _inline(self, program: Any, arguments: Sequence[_Value], site: _Site) -> list[_Value]:
        jaxpr, logs = opened(program), dict[Any, Any]()
        known = dict(zip(jaxpr.constvars, map(_Value, getattr(program, "consts", ())), strict=True))
        known.update(zip(jaxpr.invars, arguments, strict=True))

        def read(atom: Any) -> _Value:
            return _Value(atom.val) if isinstance(atom, core.Literal) else known[atom]

        for equation in jaxpr.eqns:
            name, operands = equation.primitive.name, [read(atom) for atom in equation.invars]
            is_spoilt = any(each.spoilt is not None for each in operands)
            if name in CALLS and (name != "jit" or is_spoilt or _needs_guard(equation, site, logs)):
                inner = site._replace(author=site.author or author(equation))
                results = self._inline(equation.params[CALLS[name]], operands, inner)
            elif name == "select_n" and is_spoilt:
                results = [_chosen(self._used(operands[0]), operands[1:])]
            elif not _needs_guard(equation, site, logs):
                results = [*map(_Value, _bind(equation, [*map(self._used, operands)]))]
            elif name in _CONTROL:
                control = {"cond": self._cond, "while": self._while, "scan": self._scan}[name]
                results = [*map(_Value, control(equation.params, [*map(self._used, operands)], site))]
            elif _can_overflow(equation):
                results = [self._checked(equation, operands, site)]
            else:
                arrays = [each.array for each in operands]
                [rounded] = _bind(equation, arrays)
                results = [_Value(made_exact(equation, rounded, logs, lambda atom: read(atom).array, arrays))]
            known.update(zip(equation.outvars, results, strict=True))
            _note_logarithm(equation, logs)
        return [read(atom) for atom in jaxpr.outvars]

    def _used(self, value: _Value) -> Array:
        if value.spoilt is not None:
            self._overflow = jnp.maximum(self._overflow, jnp.max(value.spoilt, initial=0))
        return value.array

    def _checked(self, equation: Any, operands: list[_Value], site: _Site) -> _Value:
        """The same equation in float64 has the range to show an overflow."""
        name, [made] = equation.primitive.name, equation.outvars
        [result] = _bind(equation, [each.array for each in operands])
        wide = [jnp.asarray(each.array).astype(jnp.float64) for each in operands]
        if name == "shift_left":
            exact = wide[0] * 2.0 ** wide[1]
        elif name in _SCATTERS:
            numbers, mode = equation.params["dimension_numbers"], equation.params["mode"]
            exact = _SCATTERS[name](wide[0], operands[1].array, wide[2], numbers, mode=mode)
        elif name == "dot_general":
            exact = lax.dot_general(wide[0], wide[1], equation.params["dimension_numbers"])
        else:
            [exact] = wide if name == "convert_element_type" else _bind(equation, wide)
        limits = jnp.iinfo(made.aval.dtype)
        self.places.append(f"{site.author or author(equation)}: an {made.aval.dtype}")
        spoilt = jnp.where((exact > float(limits.max)) | (exact < float(limits.min)), jnp.int32(len(self.places)), 0)
        for each in operands:
            if each.spoilt is not None and name in ("add", "sub", "mul", "square", "integer_pow"):
                spoilt = jnp.where(each.spoilt > 0, each.spoilt, spoilt)
            else:
                self._used(each)
        return _Value(result, spoilt)

    def _cond(self, params: dict[str, Any], operands: list[Array], site: _Site) -> list[Array]:
        index = operands[0]

        def branch(number: int) -> Any:
            inner = site._replace(is_taken=_both(site.is_taken, index == number))
            return lambda overflow: self._apart(params["branches"][number], operands[1:], inner, overflow)

        results, self._overflow = lax.switch(index, [*map(branch, range(len(params["branches"])))], self._overflow)
        return results

    def _while(self, params: dict[str, Any], operands: list[Array], site: _Site) -> list[Array]:
        split, end = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]

        def tested(state: list[Array], overflow: Array, inner: _Site) -> tuple[Array, list[Array], Array]:
            [going], overflow = self._apart(params["cond_jaxpr"], [*operands[:split], *state], inner, overflow)
            return _both(inner.is_taken, going) & (overflow == 0), state, overflow

        def turn(carry: tuple[Array, list[Array], Array]) -> tuple[Array, list[Array], Array]:
            going, state, overflow = carry
            inner = site._replace(is_taken=jnp.any(going))
            after, overflow = self._apart(params["body_jaxpr"], [*operands[split:end], *state], inner, overflow)
            # A loop under `vmap` has a test for each element of its state's leading axes.
            if going.ndim:
                masks = [lax.broadcast_in_dim(going, old.shape, range(going.ndim)) for old in state]
                after = [*map(lax.select, masks, after, state)]
            return tested(after, overflow, inner)

        first = tested(operands[end:], self._overflow, site)
        _, results, self._overflow = lax.while_loop(lambda carry: jnp.any(carry[0]), turn, first)
        return results

    def _scan(self, params: dict[str, Any], operands: list[Array], site: _Site) -> list[Array]:
        split, carried = scan_layout(params, operands)

        def turn(carry: tuple[list[Array], Array], rows: list[Array]) -> tuple[tuple[list[Array], Array], list[Array]]:
            results, overflow = self._apart(params["jaxpr"], [*operands[:split], *carry[0], *rows], site, carry[1])
            return (results[:carried], overflow), results[carried:]

        start, rows = (operands[split : split + carried], self._overflow), operands[split + carried :]
        (state, self._overflow), stacked = lax.scan(turn, start, rows, params["length"], params["reverse"])
        return [*state, *stacked]


def _any_needs_guard(program: Any, site: _Site) -> bool:
    logs: dict[Any, Any] = {}
    for equation in opened(program).eqns:
        if _needs_guard(equation, site, logs):
            return True
        _note_logarithm(equation, logs)
    return False


def _needs_guard(equation: Any, site: _Site, logs: dict[Any, Any]) -> bool:
    name = equation.primitive.name
    if name == "jit" and equation.params["name"] in _NEVER_GROWING:
        return False
    if name in CALLS:
        # JAX reuses the traces of its own functions, so only the caller says whose they are.
        caller = site.author or author(equation)
        return bool(caller) and _any_needs_guard(equation.params[CALLS[name]], site._replace(author=caller))
    if name in _CONTROL:
        if name == "while" and site.is_taken is not None and (site.author or author(equation)):
            return True
        inner = site if name == "scan" else site._replace(is_taken=True)
        return any(_any_needs_guard(each, inner) for each in programs_in(equation))
    is_inexact = site.makes_exact and can_round(equation, logs)
    return (_can_overflow(equation) or is_inexact) and bool(site.author or author(equation))


def _can_overflow(equation: Any) -> bool:
    name = equation.primitive.name
    if name not in (*_GROWING, *_SCATTERS, "shift_left", "dot_general", "convert_element_type"):
        return False
    made, first = equation.outvars[0].aval.dtype, equation.invars[0].aval.dtype
    if made.kind != "i" or first.kind != "i":
        return False
    if name == "convert_element_type":
        return made.itemsize < first.itemsize
    # A count that grows by 1 stays in range for as long as a trial can last.
    is_sum = name in ("add", "sub", "scatter-add", "scatter-sub")
    terms = equation.invars[0], equation.invars[-1]
    is_step = is_sum and any(isinstance(term, core.Literal) and np.all(np.abs(term.val) <= 1) for term in terms)
    return not is_step or made.itemsize < 4


def _note_logarithm(equation: Any, logs: dict[Any, Any]) -> None:
    if equation.primitive.name == "log":
        logs[equation.outvars[0]] = equation.invars[0]


def _chosen(index: Array, options: list[_Value]) -> _Value:
    """An overflow in an option that is not chosen does no harm."""
    nothing = jnp.zeros(jnp.shape(options[0].array), jnp.int32)
    spoilt = [nothing if each.spoilt is None else each.spoilt for each in options]
    return _Value(lax.select_n(index, *(each.array for each in options)), lax.select_n(index, *spoilt))


def _both(first: Any, second: Array) -> Array:
    return second if first is None else first & second


def _bind(equation: Any, operands: Sequence[Array]) -> list[Array]:
    result = equation.primitive.bind(*operands, **equation.params)
    return result if equation.primitive.multiple_results else [result]
