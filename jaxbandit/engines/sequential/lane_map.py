"""`vmap` with the trials on the last axis of every array, so that each vector instruction serves many trials.

`jax.vmap` moves the batch to the front whenever a scalar meets an array. That leaves the few arms innermost, and the
vector units mostly idle. This transform walks the same jaxpr, keeps the lanes last through the common primitives, and
hands every other one to `jax.vmap`. It also fixes the order of each sum, so no result depends on the number of lanes.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.extend import core

_ELEMENTWISE = frozenset(
    "abs add and clamp convert_element_type div eq exp expm1 floor ge gt integer_pow is_finite le log log1p lt max min "  # noqa: SIM905
    "mul ne neg not or pow rem rsqrt select_n shift_left shift_right_arithmetic shift_right_logical sign sqrt square "
    "sub xor".split()
)
_FOLDS: dict[str, Callable[[Array, Array], Array]] = {
    "reduce_sum": lax.add,
    "reduce_max": lax.max,
    "reduce_min": lax.min,
    "reduce_and": lax.bitwise_and,
    "reduce_or": lax.bitwise_or,
}
_CALLS = {"jit": "jaxpr", "closed_call": "call_jaxpr", "custom_jvp_call": "call_jaxpr", "custom_vjp_call": "call_jaxpr"}
_FAN_IN = 8


class _Value(NamedTuple):
    array: Any
    laned: bool
    """Whether the array has one more axis than the jaxpr says: the lanes, last."""


def lane_map(function: Callable[..., Any], *, fences: bool) -> Callable[..., Any]:
    """Like `jax.vmap(function, in_axes=-1, out_axes=-1)`.

    `fences` puts an optimisation barrier where arrays over arms meet scalars. Without them XLA's CPU backend works
    a scalar out again for each arm and leaves reductions unvectorised. A GPU would pay a kernel launch for each.
    """

    def mapped(*args: Any) -> Any:
        leaves = jax.tree.leaves(args)
        one_lane = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape[:-1], leaf.dtype), args)
        jaxpr, result = jax.make_jaxpr(function, return_shape=True)(*one_lane)
        walker = _Walker(leaves[0].shape[-1], fences)
        outputs = walker.call(jaxpr, [_Value(leaf, True) for leaf in leaves])
        return jax.tree.unflatten(jax.tree.structure(result), [walker.spread(output) for output in outputs])

    return mapped


class _Walker:
    def __init__(self, lanes: int, fences: bool) -> None:
        self.lanes = lanes
        self.fences = fences
        self._fenced: dict[int, tuple[Array, Array]] = {}

    def call(self, closed: Any, arguments: Sequence[_Value]) -> list[_Value]:
        jaxpr = closed.jaxpr
        known = {var: _Value(const, False) for var, const in zip(jaxpr.constvars, closed.consts, strict=True)}
        known.update(zip(jaxpr.invars, arguments, strict=True))

        def read(atom: Any) -> _Value:
            return _Value(atom.val, False) if isinstance(atom, core.Literal) else self._latest(known[atom])

        for equation in jaxpr.eqns:
            results = self._apply(equation, [read(atom) for atom in equation.invars])
            known.update(zip(equation.outvars, results, strict=True))
        return [read(atom) for atom in jaxpr.outvars]

    def spread(self, value: _Value, shape: tuple[int, ...] | None = None) -> Array:
        """The value as an array of shape (*shape, lanes). A scalar or an axis of length 1 stretches."""
        array = value.array
        own = jnp.shape(array)[:-1] if value.laned else jnp.shape(array)
        shape = own if shape is None else shape
        if not value.laned:
            return lax.broadcast_in_dim(array, (*shape, self.lanes), range(len(own)))
        return self._broadcast(array, shape, range(len(own)))

    def _apply(self, equation: Any, inputs: list[_Value]) -> list[_Value]:
        name, params = equation.primitive.name, equation.params
        if name in _CALLS:
            return self.call(params[_CALLS[name]], inputs)
        if name == "optimization_barrier":
            return [_Value(self._fence(value.array), True) if value.laned else value for value in inputs]

        def bind(*arrays: Any) -> list[Array]:
            result = equation.primitive.bind(*arrays, **params)
            return result if equation.primitive.multiple_results else [result]

        arrays = [value.array for value in inputs]
        if not any(value.laned for value in inputs):
            return [_Value(array, False) for array in bind(*arrays)]
        if name == "while":
            results = self._loop(params, inputs)
        elif name in _ELEMENTWISE:
            shape = equation.outvars[0].aval.shape
            # Every primitive here but `select_n` takes a scalar as it is.
            as_is = [name != "select_n" and not value.laned and jnp.ndim(value.array) == 0 for value in inputs]
            results = bind(*(v.array if keep else self.spread(v, shape) for v, keep in zip(inputs, as_is, strict=True)))
        elif (result := self._over_arms(name, params, inputs)) is not None:
            results = [result]
        else:
            results = jax.vmap(bind, in_axes=tuple(-1 if value.laned else None for value in inputs), out_axes=-1)(
                *arrays
            )
        return [_Value(array, True) for array in results]

    def _over_arms(self, name: str, params: dict[str, Any], inputs: list[_Value]) -> Array | None:
        """The primitives that add or remove the axis of arms; None for any other."""
        first = inputs[0]
        if name == "broadcast_in_dim":
            return self._broadcast(first.array, params["shape"], params["broadcast_dimensions"])
        if name in _FOLDS and params["axes"] == (0,):
            return self._fold(_FOLDS[name], first.array)
        if jnp.ndim(first.array) - first.laned != 1:
            return None
        if name == "concatenate":
            return self._fence(lax.concatenate([self._fence(self.spread(value)) for value in inputs], 0))
        if name == "slice" and params["strides"] is None:
            return lax.slice_in_dim(self._fence(first.array), params["start_indices"][0], params["limit_indices"][0])
        if name == "cumsum" and len(first.array) <= 2 * _FAN_IN and not params["reverse"]:
            return jnp.stack(list(itertools.accumulate(self._fence(first.array))))
        arms = lax.broadcasted_iota(jnp.int32, (len(first.array), self.lanes), 0)
        if name in ("argmax", "argmin") and first.array.dtype != bool:
            # A NaN equals nothing, so it gives a place past the end, which the engine reports as a fault.
            extreme = self._fold(lax.max if name == "argmax" else lax.min, first.array)
            places = jnp.where(self._fence(first.array) == extreme[None], arms, len(arms))
            return self._fold(lax.min, places).astype(params["index_dtype"])
        if name == "dynamic_slice" and params["slice_sizes"] == (1,):
            # A masked sum vectorises, where a gather does not.
            arm = self._fence(jnp.clip(self.spread(inputs[1]), 0, len(arms) - 1).astype(jnp.int32))
            values = self.spread(first)
            picked = lax.select(arms == arm[None], values, jnp.zeros_like(values))
            return self._fold(lax.bitwise_or if values.dtype == bool else lax.add, picked, fence_input=False)[None]
        return None

    def _broadcast(self, array: Array, shape: Sequence[int], axes: Sequence[int]) -> Array:
        if array.shape[:-1] == tuple(shape):
            return array
        return lax.broadcast_in_dim(self._fence(array), (*shape, self.lanes), (*axes, len(shape)))

    def _fold(self, combine: Callable[[Array, Array], Array], array: Array, fence_input: bool = True) -> Array:
        """Reduce the first axis by a fixed tree of whole-row operations."""
        array = self._fence(array) if fence_input else array
        rows = len(array) // _FAN_IN
        if rows < 2:
            parts = [lax.index_in_dim(array, row, keepdims=False) for row in range(len(array))]
        else:
            slabs = [lax.slice_in_dim(array, part * rows, (part + 1) * rows) for part in range(_FAN_IN)]
            parts = [self._fold(combine, functools.reduce(combine, slabs))]
            parts += [lax.index_in_dim(array, row, keepdims=False) for row in range(rows * _FAN_IN, len(array))]
        return self._fence(functools.reduce(combine, parts))

    def _loop(self, params: dict[str, Any], inputs: list[_Value]) -> list[Array]:
        """Run until every lane is done. A lane that is done keeps its state."""
        split, end = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]

        def run(part: str, constants: list[_Value], state: list[Array]) -> list[Array]:
            inner = _Walker(self.lanes, self.fences)
            outputs = inner.call(params[part], constants + [_Value(array, True) for array in state])
            return [inner.spread(output) for output in outputs]

        def body(carry: tuple[Array, list[Array]]) -> tuple[Array, list[Array]]:
            going, state = carry
            stepped = run("body_jaxpr", inputs[split:end], state)
            state = [
                lax.select(jnp.broadcast_to(going, new.shape), new, old)
                for new, old in zip(stepped, state, strict=True)
            ]
            return run("cond_jaxpr", inputs[:split], state)[0], state

        start = [self.spread(value) for value in inputs[end:]]
        return lax.while_loop(lambda carry: carry[0].any(), body, (run("cond_jaxpr", inputs[:split], start)[0], start))[
            1
        ]

    def _fence(self, array: Array) -> Array:
        if not self.fences:
            return array
        if id(array) not in self._fenced:
            fenced = lax.optimization_barrier(array)
            # Holding both arrays keeps their ids from being reused.
            self._fenced[id(array)] = self._fenced[id(fenced)] = (array, fenced)
        return self._fenced[id(array)][1]

    def _latest(self, value: _Value) -> _Value:
        """Once a value is behind a fence, its later users read it from there."""
        entry = self._fenced.get(id(value.array))
        return value if entry is None else _Value(entry[1], value.laned)
