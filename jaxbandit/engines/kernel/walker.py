"""Walks a jaxpr, and adds what it computes to a graph."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend import core

from jaxbandit.engines.kernel import control, primitives, prng
from jaxbandit.engines.kernel.arrays import Values, constants, each
from jaxbandit.engines.kernel.graph import U64, Graph, Unsupported, fma
from jaxbandit.engines.kernel.primitives import Rule, Site

RULES = {**primitives.RULES, **control.RULES, **prng.RULES}
_CALLBACKS = ("pure_callback", "io_callback", "debug_callback", "debug_print")


class Walker:
    def __init__(self, graph: Graph, rules: Mapping[str, Rule] = RULES) -> None:
        self.graph, self._rules = graph, rules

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

        for equation in jaxpr.eqns:
            name, arrays = equation.primitive.name, [read(atom) for atom in equation.invars]
            self.graph.spend(sum(getattr(var.aval, "size", 1) for var in equation.outvars) // 8)
            if name in ("add", "sub") and any(products := [factors.get(id(atom)) for atom in equation.invars]):
                results = _fused(name, arrays, products)
            else:
                results = self._apply(name, Site(self, equation), arrays)
            if name == "mul" and uses[id(equation.outvars[0])] == 1 and _is_plain_float(equation):
                factors[id(equation.outvars[0])] = arrays
            known.update(zip(equation.outvars, [results] if isinstance(results, np.ndarray) else results, strict=True))
        return [read(atom) for atom in jaxpr.outvars]

    def zeros(self, aval: Any) -> Values:
        return constants(self.graph, np.zeros(aval.shape), U64 if _is_key(aval) else aval.dtype)

    def _constants(self, array: Any, aval: Any) -> Values:
        return constants(self.graph, *((prng.key_constants(array), U64) if _is_key(aval) else (array, aval.dtype)))

    def _apply(self, name: str, site: Site, operands: list[Values]) -> Any:
        if name in _CALLBACKS:
            raise Unsupported(f"the kernel cannot call back to Python ({name})")
        if name not in self._rules:
            raise Unsupported(f"the kernel lacks the JAX primitive `{name}`")
        try:
            return self._rules[name](site, *operands)
        # JAX changes its primitives' parameters between versions, and XLA can still run what a rule here cannot.
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise Unsupported(f"the kernel cannot compile this use of `{name}` ({error!r})") from error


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
