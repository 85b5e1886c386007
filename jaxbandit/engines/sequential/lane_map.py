"""`vmap` with the trials on the last axis of every array, so that each vector instruction serves many trials.

`jax.vmap` moves the batch to the front whenever a scalar meets an array. That leaves the few arms innermost, and the
vector units mostly idle. This transform walks the same jaxpr, keeps the lanes last through the common primitives, and
hands every other one to `jax.vmap`. It also fixes the order of each sum, so no result depends on the number of lanes.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.extend import core

from jaxbandit.engines.kernel.control import scan_layout
from jaxbandit.engines.sequential.fixed_order import MOST_ACCUMULATED, in_fixed_order

_ELEMENTWISE = frozenset(
    "abs add and clamp convert_element_type div eq exp expm1 floor ge gt integer_pow is_finite le log log1p lt max min "  # noqa: SIM905
    "mul ne neg not or pow rem rsqrt select_n shift_left shift_right_arithmetic shift_right_logical sign sqrt square "
    "sub xor".split()
)
_FOLDS: dict[str, Callable[[Array, Array], Array]] = {
    "reduce_sum": lax.add,
    "reduce_prod": lax.mul,
    "reduce_max": lax.max,
    "reduce_min": lax.min,
    "reduce_and": lax.bitwise_and,
    "reduce_or": lax.bitwise_or,
}
_CALLS = {"jit": "jaxpr", "closed_call": "call_jaxpr", "custom_jvp_call": "call_jaxpr", "custom_vjp_call": "call_jaxpr"}
_SLOW = frozenset(("div", "exp", "expm1", "log", "log1p", "pow", "rem", "rsqrt", "sqrt"))
_NEVER_STORED = frozenset(("broadcast_in_dim", "reshape", "slice", "squeeze", "while"))
# The repeated operations that cost as much as storing a value, and the length of a call that is as long as Threefry.
_WORTH_STORING, _LONG_CALL = 8, 100
_FAN_IN = 8


@dataclass(eq=False)
class _Value:
    array: Any
    laned: bool = False
    """Whether the array has one more axis than the jaxpr says: the lanes, last."""
    work: int = 0
    """The operations that it would take to compute it again from stored values."""
    readers: set["_Value | None"] = field(default_factory=set)
    """The ends of the elementwise chains that read it. With None among them it must be stored."""


_Step = tuple[Any, list[_Value], list[_Value]]
"""An equation, its inputs and its outputs."""


def lane_map(function: Callable[..., Any], *, fences: bool) -> Callable[..., Any]:
    """Like `jax.vmap(function, in_axes=-1, out_axes=-1)`.

    `fences` puts an optimisation barrier on each value that is best stored. Without them XLA's CPU backend computes
    a value again for each arm and each reader, and leaves reductions unvectorised. A GPU would pay a launch for each.
    """

    def mapped(*args: Any) -> Any:
        leaves = jax.tree.leaves(args)
        one_lane = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape[:-1], leaf.dtype), args)
        jaxpr, result = jax.make_jaxpr(function, return_shape=True)(*one_lane)
        outputs = _Walker(leaves[0].shape[-1], fences).call(jaxpr, [], leaves)
        return jax.tree.unflatten(jax.tree.structure(result), outputs)

    return mapped


def _inline(closed: Any, arguments: Sequence[_Value], steps: list[_Step]) -> list[_Value]:
    """Adds a jaxpr's equations to `steps`, with its calls opened up, and gives its results. No array is made yet."""
    jaxpr = closed.jaxpr
    known = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*map(_Value, closed.consts), *arguments], strict=True))

    def read(atoms: Sequence[Any]) -> list[_Value]:
        return [_Value(atom.val) if isinstance(atom, core.Literal) else known[atom] for atom in atoms]

    for equation in jaxpr.eqns:
        name, inputs = equation.primitive.name, read(equation.invars)
        if name in _CALLS:
            outputs = _inline(equation.params[_CALLS[name]], inputs, steps)
        elif name == "cond" and inputs[0].laned and not equation.effects:
            outputs = _inline(_every_branch(equation), inputs, steps)
        elif any(value.laned for value in inputs) and (ordered := in_fixed_order(equation)):
            outputs = _inline(ordered, inputs, steps)
        else:
            outputs = [_Value(None, any(value.laned for value in inputs)) for _ in equation.outvars]
            steps.append((equation, inputs, outputs))
        known.update(zip(equation.outvars, outputs, strict=True))
    for result in (results := read(jaxpr.outvars)):
        result.readers |= {None} if len(jaxpr.eqns) > _LONG_CALL else set()
    return results


def _every_branch(equation: Any) -> Any:
    """A `cond` as a choice among the results of all its branches, which is what lanes that disagree must work out."""

    def choose(index: Array, *operands: Array) -> list[Array]:
        results = [core.jaxpr_as_fun(branch)(*operands) for branch in equation.params["branches"]]
        return [lax.select_n(index, *options) for options in zip(*results, strict=True)]

    return jax.make_jaxpr(choose)(*(atom.aval for atom in equation.invars))


def _is_elementwise(equation: Any) -> bool:
    name = equation.primitive.name
    return name in _ELEMENTWISE or (
        name == "bitcast_convert_type" and equation.invars[0].aval.shape == equation.outvars[0].aval.shape
    )


def _find_readers(steps: list[_Step]) -> None:
    """A chain of elementwise operations ends where its value goes more than one way, or into anything else."""
    for equation, inputs, outputs in reversed(steps):
        if not any(output.readers for output in outputs):
            continue
        readers, made, elementwise = outputs[0].readers, equation.outvars[0].aval, _is_elementwise(equation)
        # A float32 chain runs far slower with float64 fused into it.
        if not elementwise or (made.dtype == jnp.float32 and equation.invars[0].aval.dtype == jnp.float64):
            for output in outputs:
                output.readers.add(None)
        ends = readers if len(readers) == 1 and None not in readers else {outputs[0]}
        for atom, value in zip(equation.invars, inputs, strict=True):
            value.readers |= ends if elementwise and atom.aval.shape == made.shape else {None}


@dataclass
class _Walker:
    lanes: int
    fences: bool

    def call(self, closed: Any, constants: list[_Value], laned: list[Array]) -> list[Array]:
        steps: list[_Step] = []
        arguments = [_Value(value.array, value.laned) for value in constants] + [_Value(array, True) for array in laned]
        for result in (results := _inline(closed, arguments, steps)):
            result.readers.add(result)
        _find_readers(steps)
        for equation, inputs, outputs in steps:
            for value, array in zip(outputs, self._apply(equation, inputs), strict=True):
                value.array = array
                if self.fences and value.laned and equation.primitive.name not in _NEVER_STORED:
                    self._store_or_fuse(value, inputs, equation.primitive.name in _SLOW)
        return [self.spread(result) for result in results]

    def _store_or_fuse(self, value: _Value, inputs: list[_Value], slow: bool) -> None:
        value.work = sum(each.work for each in set(inputs)) + (_WORTH_STORING if slow else 1)
        if None in value.readers or value.work * (len(value.readers) - 1) >= _WORTH_STORING:
            value.array, value.work = self._fence(value.array), 0
        elif slow and jnp.issubdtype(value.array.dtype, jnp.floating):
            # XLA cuts a chain at a slow operation that is read twice. This identity becomes its only reader.
            bits = jnp.finfo(value.array.dtype)
            value.array = lax.reduce_precision(value.array, bits.nexp, bits.nmant)

    def spread(self, value: _Value, shape: tuple[int, ...] | None = None) -> Array:
        """The value as an array of shape (*shape, lanes). A scalar or an axis of length 1 stretches."""
        array = value.array
        own = jnp.shape(array)[:-1] if value.laned else jnp.shape(array)
        shape = own if shape is None else shape
        if not value.laned:
            return lax.broadcast_in_dim(array, (*shape, self.lanes), range(len(own)))
        return self._broadcast(array, shape, range(len(own)))

    def _apply(self, equation: Any, inputs: list[_Value]) -> list[Array]:
        name, params = equation.primitive.name, equation.params

        def bind(*arrays: Any) -> list[Array]:
            result = equation.primitive.bind(*arrays, **params)
            return result if equation.primitive.multiple_results else [result]

        arrays = [value.array for value in inputs]
        if not any(value.laned for value in inputs):
            return bind(*arrays)
        if name == "while":
            return self._loop(params, inputs)
        if name == "scan":
            return self._scan(params, inputs)
        if _is_elementwise(equation):
            shape = equation.outvars[0].aval.shape
            # Every primitive here but `select_n` takes a scalar as it is.
            as_is = [name != "select_n" and not value.laned and jnp.ndim(value.array) == 0 for value in inputs]
            return bind(*(v.array if keep else self.spread(v, shape) for v, keep in zip(inputs, as_is, strict=True)))
        if (result := self._over_arms(name, params, inputs)) is not None:
            return [result]
        return jax.vmap(bind, in_axes=tuple(-1 if value.laned else None for value in inputs), out_axes=-1)(*arrays)

    def _over_arms(self, name: str, params: dict[str, Any], inputs: list[_Value]) -> Array | None:
        """The primitives that add or remove the axis of arms; None for any other."""
        first = inputs[0]
        if name == "broadcast_in_dim":
            return self._broadcast(first.array, params["shape"], params["broadcast_dimensions"])
        if any(0 in jnp.shape(value.array) for value in inputs):
            return None
        if name in _FOLDS and params["axes"] == (0,):
            return self._fold(_FOLDS[name], first.array)
        if jnp.ndim(first.array) - first.laned != 1:
            return None
        if name == "concatenate":
            return lax.concatenate([self.spread(value) for value in inputs], 0)
        if name == "slice" and params["strides"] is None:
            return lax.slice_in_dim(first.array, params["start_indices"][0], params["limit_indices"][0])
        if name == "cumsum" and len(first.array) <= MOST_ACCUMULATED and not params["reverse"]:
            return jnp.stack(list(itertools.accumulate(first.array)))
        arms = lax.broadcasted_iota(jnp.int32, (len(first.array), self.lanes), 0)
        if name in ("argmax", "argmin") and first.array.dtype != bool:
            # A NaN equals nothing, so it gives a place past the end, which the engine reports as a fault.
            extreme = self._fence(self._fold(lax.max if name == "argmax" else lax.min, first.array))
            places = jnp.where(first.array == extreme[None], arms, len(arms))
            return self._fold(lax.min, self._fence(places)).astype(params["index_dtype"])
        if name == "dynamic_slice" and params["slice_sizes"] == (1,):
            # A masked sum vectorises, where a gather does not.
            arm = self._fence(jnp.clip(self.spread(inputs[1]), 0, len(arms) - 1).astype(jnp.int32))
            values = self.spread(first)
            picked = lax.select(arms == arm[None], values, jnp.zeros_like(values))
            return self._fold(lax.bitwise_or if values.dtype == bool else lax.add, picked)[None]
        return None

    def _broadcast(self, array: Array, shape: Sequence[int], axes: Sequence[int]) -> Array:
        if array.shape[:-1] == tuple(shape):
            return array
        return lax.broadcast_in_dim(array, (*shape, self.lanes), (*axes, len(shape)))

    def _fold(self, combine: Callable[[Array, Array], Array], array: Array) -> Array:
        """Reduce the first axis by a fixed tree of whole-row operations."""
        rows = len(array) // _FAN_IN
        if rows < 2:
            parts = [lax.index_in_dim(array, row, keepdims=False) for row in range(len(array))]
        else:
            slabs = [lax.slice_in_dim(array, part * rows, (part + 1) * rows) for part in range(_FAN_IN)]
            parts = [self._fold(combine, self._fence(functools.reduce(combine, slabs)))]
            parts += [lax.index_in_dim(array, row, keepdims=False) for row in range(rows * _FAN_IN, len(array))]
        return functools.reduce(combine, parts)

    def _loop(self, params: dict[str, Any], inputs: list[_Value]) -> list[Array]:
        """Run until every lane is done. A lane that is done keeps its state."""
        split, end = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]
        test = functools.partial(self.call, params["cond_jaxpr"], inputs[:split])

        def body(carry: tuple[Array, list[Array]]) -> tuple[Array, list[Array]]:
            going, state = carry
            pairs = zip(self.call(params["body_jaxpr"], inputs[split:end], state), state, strict=True)
            # A loop under `vmap` has a test for each element of its state's leading axes.
            state = [lax.select(self.spread(_Value(going, True), new.shape[:-1]), new, old) for new, old in pairs]
            return test(state)[0], state

        start = [self.spread(value) for value in inputs[end:]]
        return lax.while_loop(lambda carry: carry[0].any(), body, (test(start)[0], start))[1]

    def _scan(self, params: dict[str, Any], inputs: list[_Value]) -> list[Array]:
        split, carried = scan_layout(params, inputs)
        arrays = [self.spread(value) for value in inputs[split:]]

        def turn(carry: list[Array], rows: list[Array]) -> tuple[list[Array], list[Array]]:
            results = self.call(params["jaxpr"], inputs[:split], [*carry, *rows])
            return results[:carried], results[carried:]

        state, stacked = lax.scan(turn, arrays[:carried], arrays[carried:], params["length"], params["reverse"])
        return [*state, *stacked]

    def _fence(self, array: Array) -> Array:
        return lax.optimization_barrier(array) if self.fences else array
