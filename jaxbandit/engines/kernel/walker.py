"""Walks a jaxpr, and adds what it computes to a graph."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend import core

from jaxbandit.engines.kernel import control, primitives, prng
from jaxbandit.engines.kernel.arrays import Arrays, Shape, Values, array_of, constants, each, flatten, unflatten
from jaxbandit.engines.kernel.graph import I32, U64, Buffer, Graph, Unsupported, Value, fma
from jaxbandit.engines.kernel.indexing import update_window, window
from jaxbandit.engines.kernel.primitives import Rule, Site

RULES = {**primitives.RULES, **control.RULES, **prng.RULES}
_CALLBACKS = ("pure_callback", "io_callback", "debug_callback", "debug_print")


class Walker:
    """Writes out every element of every array. An amendment is given a primitive's site, result and operands."""

    def __init__(self, graph: Graph, amendments: Mapping[str, Rule] | None = None) -> None:
        self.graph = graph
        self.amendments = amendments or {}

    def call(self, function: Callable[..., Any], like: Sequence[Any], arguments: Sequence[Any]) -> Any:
        """A JAX function of pytrees of values. `like` has the same pytrees, with the leaves' shapes and types."""
        shapes = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype), tuple(like))
        closed, result = jax.make_jaxpr(function, return_shape=True)(*shapes)
        return jax.tree.unflatten(jax.tree.structure(result), self.run(closed, jax.tree.leaves(arguments)))

    def run(self, closed: Any, operands: Sequence[Values], consts: Sequence[Any] = ()) -> list[Values]:
        """A closed jaxpr, or an open one with its `consts`."""
        jaxpr, consts = getattr(closed, "jaxpr", closed), getattr(closed, "consts", None) or consts
        known = {var: self._constants(const, var.aval) for var, const in zip(jaxpr.constvars, consts, strict=True)}
        known.update(zip(jaxpr.invars, operands, strict=True))
        atoms = [*jaxpr.outvars, *(atom for equation in jaxpr.eqns for atom in equation.invars)]
        uses = Counter(map(id, atoms))
        factors: dict[int, list[Values]] = {}

        def read(atom: Any) -> Values:
            return self._constants(atom.val, atom.aval) if isinstance(atom, core.Literal) else known[atom]

        def is_read(var: Any) -> bool:
            return id(var) in uses

        for equation in jaxpr.eqns:
            name, arrays = equation.primitive.name, [read(atom) for atom in equation.invars]
            if name in ("add", "sub") and any(products := [factors.get(id(atom)) for atom in equation.invars]):
                results = _fused(name, arrays, products)
            else:
                results = self._apply(name, Site(self, equation, is_read), arrays)
            if name == "mul" and uses[id(equation.outvars[0])] == 1 and _is_plain_float(equation):
                factors[id(equation.outvars[0])] = arrays
            known.update(zip(equation.outvars, as_list(results), strict=True))
        return [read(atom) for atom in jaxpr.outvars]

    def zeros(self, aval: Any) -> Values:
        return self.constants(np.zeros(aval.shape), U64 if _is_key(aval) else aval.dtype)

    def constants(self, numbers: Any, dtype: np.dtype) -> Values:
        return constants(self.graph, numbers, dtype)

    def loop(self, going: Callable[[Arrays], Value], advance: Callable[[Arrays], Arrays], start: Arrays) -> Arrays:
        """`Graph.loop` on arrays."""
        last = self.graph.loop(
            lambda state: going(unflatten(state, start)),
            lambda state: flatten(advance(unflatten(state, start))),
            flatten(start),
        )
        return unflatten(last, start)

    def repeat(self, times: int, advance: Callable[[Value, Arrays], Arrays], start: Arrays) -> Arrays:
        """A loop in which `advance` is also given the number of its turn."""
        return self.loop(
            lambda state: state[0].item() < times,
            lambda state: [array_of(state[0].item() + 1), *advance(state[0].item(), state[1:])],
            [self.constants(0, I32), *start],
        )[1:]

    def row(self, array: Values, index: Value) -> Values:
        return window(array, [index, *[index.like(0)] * (array.ndim - 1)], (1, *array.shape[1:]))[0, ...]

    def with_row(self, array: Values, row: Values, index: Value) -> Values:
        return update_window(array, row[np.newaxis], index, *[index.like(0)] * row.ndim)

    def load(self, buffer: Buffer, shape: Shape, start: Value | int = 0) -> Values:
        """From a buffer that all lanes share."""
        return array_of([self.graph.load(buffer, start + place) for place in range(math.prod(shape))], shape)

    def load_own(self, buffer: Buffer, shape: Shape) -> Values:
        """From a buffer with the lanes as one more, last axis."""
        return array_of([self.graph.load_own(buffer, row) for row in range(math.prod(shape))], shape)

    def store_own(self, buffer: Buffer, array: Values) -> None:
        for row, value in enumerate(array.flat):
            self.graph.store_own(buffer, row, value)

    def store(self, wanted: Value, buffer: Buffer, start: Value, stride: Value, vector: Values) -> None:
        """Writes the vector's elements `stride` apart, in the lanes where that is `wanted`."""
        self.graph.store(wanted, [(buffer, start + place * stride, value) for place, value in enumerate(vector)])

    def _constants(self, array: Any, aval: Any) -> Values:
        return self.constants(*((prng.key_constants(array), U64) if _is_key(aval) else (array, aval.dtype)))

    def _rule(self, name: str, site: Site, operands: Arrays) -> Rule | None:
        self.graph.spend(sum(getattr(var.aval, "size", 1) for var in site.equation.outvars) // 8)
        return RULES.get(name)

    def _apply(self, name: str, site: Site, operands: list[Values]) -> Any:
        if name in _CALLBACKS:
            raise Unsupported(f"the kernel cannot call back to Python ({name})")
        if not (rule := self._rule(name, site, operands)):
            raise Unsupported(f"the kernel lacks the JAX primitive `{name}`")
        try:
            result = rule(site, *operands)
            return self.amendments[name](site, result, *operands) if name in self.amendments else result
        # JAX changes its primitives' parameters between versions, and XLA can still run what a rule here cannot.
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise Unsupported(f"the kernel cannot compile this use of `{name}` ({error!r})") from error


def as_list(results: Any) -> Arrays:
    """A rule gives one array, or a sequence of them."""
    return list(results) if isinstance(results, (list, tuple)) else [results]


def _is_key(aval: Any) -> bool:
    return jax.dtypes.issubdtype(aval.dtype, jax.dtypes.prng_key)


def _is_plain_float(equation: Any) -> bool:
    dtype = equation.outvars[0].aval.dtype
    return dtype.kind == "f" and all(atom.aval.dtype == dtype for atom in equation.invars)


def _fused(name: str, terms: list[Values], products: list[list[Values] | None]) -> Values:
    """A sum or difference with a product that nothing else reads, rounded once.

    This is decided for whole arrays, so that equal elements stay equal.
    """
    if products[0]:
        return each(lambda x, y, z: fma(x, y, z if name == "add" else -z), *products[0], terms[1])
    assert products[1]
    return each(lambda x, y, z: fma(x if name == "add" else -x, y, z), *products[1], terms[0])
