"""The table of JAX's primitives: for each, a rule from arrays of scalars to arrays of scalars."""

import itertools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from jax import lax

from jaxbandit.engines.kernel import arithmetic as a, elementary, indexing, ordering, special
from jaxbandit.engines.kernel.arrays import Values, array_of, constants, each, from_rows, rows
from jaxbandit.engines.kernel.graph import BOOL, I32, Unsupported, Value, checked, fma, where

if TYPE_CHECKING:
    from jaxbandit.engines.kernel.walker import Walker


@dataclass(frozen=True)
class Site:
    """One use of a primitive."""

    walker: "Walker"
    equation: Any
    is_read: Callable[[Any], bool]
    """Whether anything reads a variable of the equation."""

    def __getitem__(self, name: str) -> Any:
        return self.equation.params[name]

    @property
    def shape(self) -> tuple[int, ...]:
        """Of the first result, as is `dtype`."""
        return self.equation.outvars[0].aval.shape

    @property
    def dtype(self) -> np.dtype:
        return checked(self.equation.outvars[0].aval.dtype)

    def constant(self, number: Any) -> Value:
        return self.walker.graph.constant(number, self.dtype)

    def walk(self, definition: Callable[..., Any], operands: Sequence[Values]) -> Any:
        """The primitive by a JAX function of its operands."""
        return self.walker.call(definition, [atom.aval for atom in self.equation.invars], operands)


Rule = Callable[..., Values | Sequence[Values]]
"""Takes a site and the operands."""


def _unary(op: str) -> Callable[[Value], Value]:
    return lambda x: x.unary(op)


def _log_add_exp(x: Value, y: Value) -> Value:
    return where(a.is_nan(x - y), x + y, a.maximum(x, y) + elementary.log1p(elementary.exp(-abs(x - y))))


_ON_SCALARS: dict[str, Callable[..., Value]] = {
    **{name: getattr(operator, name) for name in ("sub", "neg", "abs", "xor", "lt", "le", "gt", "ge")},
    **{name: getattr(a, name) for name in ("add", "clamp", "sign")},
    **{name: getattr(a, name) for name in ("shift_left", "shift_right_arithmetic", "shift_right_logical")},
    **{name: getattr(special, name) for name in ("erf", "erfc", "erf_inv", "lgamma")},
    **{name: getattr(elementary, name) for name in ("sqrt", "cbrt", "log", "log2", "log1p", "exp", "expm1")},
    **{name: getattr(elementary, name) for name in ("sin", "cos", "tan", "sinpi", "cospi", "asin", "acos", "atan")},
    **{name: getattr(elementary, name) for name in ("sinh", "cosh", "tanh", "asinh", "acosh", "atanh")},
    **{name: getattr(elementary, name) for name in ("atan2", "logistic")},
    "add_any": a.add,
    "and": operator.and_,
    "ceil": _unary("ceil"),
    "clz": _unary("ctlz"),
    "div": a.divide,
    "eq": Value.eq,
    "eq_to": lambda x, y: a.total_order(x).eq(a.total_order(y)),
    "exp2": lambda x: elementary.power(x.like(2), x),
    "floor": _unary("floor"),
    "fma": fma,
    "fmuladd": fma,
    "is_finite": lambda x: abs(x) < np.inf,
    "le_to": lambda x, y: a.total_order(x) <= a.total_order(y),
    "lt_to": lambda x, y: a.total_order(x) < a.total_order(y),
    "max": a.maximum,
    "min": a.minimum,
    "ne": Value.ne,
    "nextafter": a.next_after,
    "not": operator.invert,
    "one_minus_square": lambda x: (1 - x) * (1 + x),
    "or": operator.or_,
    "polynomial": lambda x, *coefficients: elementary.polynomial(coefficients, x),
    "population_count": _unary("ctpop"),
    "pow": lambda x, y: elementary.power(x, y.cast(x.dtype)),
    "rem": a.remainder,
    "rsqrt": lambda x: 1 / elementary.sqrt(x),
    "square": lambda x: x * x,
}


def lowest(dtype: np.dtype) -> Any:
    return -np.inf if dtype.kind == "f" else 0 if dtype == BOOL else np.iinfo(dtype).min


def highest(dtype: np.dtype) -> Any:
    return np.inf if dtype.kind == "f" else 1 if dtype == BOOL else np.iinfo(dtype).max


# Each with what it gives for no values.
REDUCTIONS: dict[str, tuple[Callable[[Value, Value], Value], Callable[[np.dtype], Any]]] = {
    "reduce_sum": (a.add, lambda dtype: 0),
    "reduce_prod": (a.multiply, lambda dtype: 1),
    "reduce_max": (a.maximum, lowest),
    "reduce_min": (a.minimum, highest),
    "reduce_and": (operator.and_, lambda dtype: ~dtype.type(0)),
    "reduce_or": (operator.or_, lambda dtype: 0),
    "reduce_xor": (operator.xor, lambda dtype: 0),
}
CUMULATIVE = {
    "cumsum": a.add,
    "cumprod": a.multiply,
    "cummax": a.maximum,
    "cummin": a.minimum,
    "cumlogsumexp": _log_add_exp,
}


def _reduce(combine: Callable[..., Value], neutral: Callable[..., Any], site: Site, x: Values) -> Values:
    totals = [a.fold(combine, row or [site.constant(neutral(site.dtype))]) for row in rows(x, site["axes"])]
    return array_of(totals, site.shape)


def _accumulate(combine: Callable[..., Value], site: Site, x: Values) -> Values:
    way = slice(None, None, -1 if site["reverse"] else 1)
    totals = [list(itertools.accumulate(row[way], combine))[way] for row in rows(x, [site["axis"]])]
    return from_rows(totals, site.shape, site["axis"])


def _place_of_extreme(greatest: bool, site: Site, x: Values) -> Values:
    return array_of([ordering.place_of_extreme(row, site.dtype, greatest) for row in rows(x, site["axes"])], site.shape)


def _along(axis: int, function: Callable[..., Any], site: Site, *arrays: Values) -> list[Values]:
    """Applies a function from rows to rows."""
    results = [function(*row) for row in zip(*(rows(array, [axis]) for array in arrays), strict=True)]
    return [from_rows([row[n] for row in results], site.shape, axis) for n in range(len(site.equation.outvars))]


def choose(index: Value, *choices: Value) -> Value:
    if index.dtype == BOOL:
        return where(index, choices[-1], choices[0])
    return indexing.pick(choices, a.clamp(0, index, len(choices) - 1).cast(I32))


def _bitcast(site: Site, x: Values) -> Values:
    if site.dtype.itemsize != site.equation.invars[0].aval.dtype.itemsize:
        raise Unsupported("the kernel has no bitcast between types of different sizes")
    return each(lambda value: value.view(site.dtype.kind), x)


def _broadcast(site: Site, x: Values) -> Values:
    sizes = dict(zip(site["broadcast_dimensions"], x.shape, strict=True))
    return np.broadcast_to(x.reshape([sizes.get(axis, 1) for axis in range(len(site.shape))]), site.shape)


def _slice(site: Site, x: Values) -> Values:
    return x[(*map(slice, site["start_indices"], site["limit_indices"], site["strides"] or [1] * x.ndim), ...)]


def _pad(site: Site, x: Values, filler: Values) -> Values:
    result = np.full(site.shape, filler.item(), object)
    for source in np.ndindex(x.shape):
        target = tuple(low + at * (1 + gap) for at, (low, _, gap) in zip(source, site["padding_config"], strict=True))
        if all(0 <= at < size for at, size in zip(target, site.shape, strict=True)):
            result[target] = x[source]
    return result


def _dot(site: Site, x: Values, y: Values) -> Values:
    def batches(array: Values, summed: Sequence[int], batch: Sequence[int]) -> Values:
        """[batch, free, summed]."""
        free = [axis for axis in range(array.ndim) if axis not in (*summed, *batch)]
        sizes = [math.prod(array.shape[axis] for axis in axes) for axes in (batch, free, summed)]
        return each(lambda value: a.convert(value, site.dtype), array.transpose(*batch, *free, *summed).reshape(sizes))

    (x_summed, y_summed), (x_batch, y_batch) = site["dimension_numbers"]
    pairs = zip(batches(x, x_summed, x_batch), batches(y, y_summed, y_batch), strict=True)
    products = (list(map(a.multiply, p, q)) for left, right in pairs for p in left for q in right)
    return array_of([a.fold(a.add, terms or [site.constant(0)]) for terms in products], site.shape)


def _gather(site: Site, x: Values, indices: Values) -> Values:
    fill = site.constant(site["fill_value"]) if site["mode"] == lax.GatherScatterMode.FILL_OR_DROP else None
    return indexing.gather(x, indices, site["dimension_numbers"], site["slice_sizes"], site.shape, fill)


def scattered(site: Site, old: Value, new: Value) -> Value:
    """What a scatter makes of an element and its update."""
    if site["update_jaxpr"] is None:
        return new
    return site.walker.run(site["update_jaxpr"], [array_of(old), array_of(new)], site["update_consts"])[0].item()


def _scatter(site: Site, x: Values, indices: Values, updates: Values) -> Values:
    clip = site["mode"] == lax.GatherScatterMode.CLIP
    return indexing.scatter(x, indices, updates, site["dimension_numbers"], partial(scattered, site), clip)


def _digamma(site: Site, x: Values) -> Values:
    # The pole at 0 is NaN in some versions of JAX and −∞ in others, and a NaN must still be reported.
    with jax.ensure_compile_time_eval():
        at_zero = site.constant(float(lax.digamma(0.0)))
    return each(special.digamma, x, array_of(at_zero))


def _round(site: Site, x: Values) -> Values:
    to_even = site["rounding_method"] == lax.RoundingMethod.TO_NEAREST_EVEN
    return each(_unary("roundeven") if to_even else a.round_half_away, x)


def _elementwise(function: Callable[..., Value], site: Site, *operands: Values) -> Values:
    return each(function, *operands)


SCATTERS = [f"scatter{kind}" for kind in ("", "-add", "-sub", "-mul", "-min", "-max")]
ELEMENTWISE: dict[str, Rule] = {
    **{name: partial(_elementwise, function) for name, function in _ON_SCALARS.items()},
    **dict.fromkeys(("copy", "device_put", "name", "optimization_barrier", "stop_gradient"), lambda site, *x: x),
    "bitcast_convert_type": _bitcast,
    "convert_element_type": lambda site, x: each(partial(a.convert, dtype=site.dtype), x),
    "digamma": _digamma,
    "integer_pow": lambda site, x: each(partial(a.integer_power, exponent=site["y"]), x),
    "mul": lambda site, x, y: each(lambda p, q: a.multiply(p.cast(site.dtype), q.cast(site.dtype)), x, y),
    "round": _round,
    "select_n": partial(_elementwise, choose),
}
RULES: dict[str, Rule] = {
    **ELEMENTWISE,
    **{name: partial(_reduce, *parts) for name, parts in REDUCTIONS.items()},
    **{name: partial(_accumulate, combine) for name, combine in CUMULATIVE.items()},
    **dict.fromkeys(SCATTERS, _scatter),
    "argmax": partial(_place_of_extreme, True),
    "argmin": partial(_place_of_extreme, False),
    "broadcast_in_dim": _broadcast,
    "concatenate": lambda site, *parts: np.concatenate(parts, site["dimension"]),
    "dot_general": _dot,
    "dynamic_slice": lambda site, x, *starts: indexing.window(x, [at.item() for at in starts], site.shape),
    "dynamic_update_slice": lambda site, x, new, *starts: indexing.update_window(x, new, *(at.item() for at in starts)),
    "empty": lambda site: np.full(site.shape, site.constant(0), object),
    "gather": _gather,
    "iota": lambda site: constants(site.walker.graph, np.indices(site.shape)[site["dimension"]], site.dtype),
    "pad": _pad,
    "reshape": lambda site, x: x.transpose(site["dimensions"] or range(x.ndim)).reshape(site.shape),
    "rev": lambda site, x: np.flip(x, site["dimensions"]),
    "slice": _slice,
    "sort": lambda site, *x: _along(site["dimension"], lambda *row: ordering.sort(row, site["num_keys"]), site, *x),
    "split": lambda site, x: np.split(x, np.cumsum(site["sizes"])[:-1], site["axis"]),
    "squeeze": lambda site, x: x.reshape(site.shape),
    "stack": lambda site, *parts: np.stack(parts, site["axis"]),
    "tile": lambda site, x: np.tile(x, site["reps"]),
    "top_k": lambda site, x: _along(site["axis"] % x.ndim, partial(ordering.top, count=site["k"]), site, x),
    "transpose": lambda site, x: x.transpose(site["permutation"]),
    "unstack": lambda site, x: [array_of(part) for part in np.moveaxis(x, site["axis"], 0)],
}
