"""Sums and products of floats, in terms of those that `lane_map` adds in one order.

XLA picks its own order by the shapes, and so by the number of lanes. A trial could then change with the batch size.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

MOST_ACCUMULATED = 16
"""Up to this length, `lane_map` has a running sum of its own."""
# Past so many in one lane, the products of two matrices would take too much memory.
_MOST_PRODUCTS = 2**21
_REDUCTIONS: dict[str, Callable[..., Array]] = {"reduce_sum": jnp.sum, "reduce_prod": jnp.prod}
_RUNNING: dict[str, Callable[..., Array]] = {"cumsum": lax.add, "cumprod": lax.mul, "cumlogsumexp": jnp.logaddexp}


def in_fixed_order(equation: Any) -> Any:
    """A closed jaxpr to take the equation's place, or None if it needs none."""
    function = _replacement(equation.primitive.name, equation.params, equation)
    avals = [atom.aval for atom in equation.invars]
    if not function or equation.outvars[0].aval.dtype.kind != "f" or not all(aval.size for aval in avals):
        return None
    return jax.make_jaxpr(function)(*avals)


def _replacement(name: str, params: dict[str, Any], equation: Any) -> Callable[..., Array] | None:
    if name in _REDUCTIONS and params["axes"] not in ((), (0,)):
        return partial(_reduced, _REDUCTIONS[name], params["axes"])
    if name == "dot_general":
        result, summed = equation.outvars[0].aval, params["dimension_numbers"][0][0]
        products = result.size * math.prod(equation.invars[0].aval.shape[axis] for axis in summed)
        return partial(_dot, params["dimension_numbers"], result) if products <= _MOST_PRODUCTS else None
    if name not in _RUNNING:
        return None
    aval = equation.invars[0].aval
    if name == "cumsum" and aval.ndim == 1 and aval.size <= MOST_ACCUMULATED and not params["reverse"]:
        return None
    return partial(lax.associative_scan, _RUNNING[name], reverse=params["reverse"], axis=params["axis"])


def _reduced(reduce: Callable[..., Array], axes: tuple[int, ...], array: Array) -> Array:
    moved = jnp.moveaxis(array, axes, range(len(axes)))
    return reduce(moved.reshape(-1, *moved.shape[len(axes) :]), axis=0)


def _dot(dimensions: Any, result: Any, x: Array, y: Array) -> Array:
    def arranged(array: Array, summed: tuple[int, ...], batch: tuple[int, ...]) -> Array:
        """[summed, batch, free]."""
        free = [axis for axis in range(array.ndim) if axis not in (*summed, *batch)]
        sizes = [math.prod(array.shape[axis] for axis in axes) for axes in (summed, batch, free)]
        return array.transpose(*summed, *batch, *free).reshape(sizes).astype(result.dtype)

    (x_summed, y_summed), (x_batch, y_batch) = dimensions
    products = arranged(x, x_summed, x_batch)[:, :, :, None] * arranged(y, y_summed, y_batch)[:, :, None, :]
    return jnp.sum(products, axis=0).reshape(result.shape)
