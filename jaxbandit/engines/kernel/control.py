"""The primitives that stand for jaxprs: calls, branches and loops, and those that JAX defines by simpler ones."""

import importlib
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import jax.numpy as jnp

from jaxbandit.engines.kernel.arithmetic import clamp
from jaxbandit.engines.kernel.arrays import Values, array_of, each, flatten, unflatten
from jaxbandit.engines.kernel.graph import I32, Unsupported, Value, where
from jaxbandit.engines.kernel.indexing import pick
from jaxbandit.engines.kernel.primitives import Rule, Site

# A scan this short is written out, which makes its indices constants and lets its steps overlap.
_MOST_UNROLLED = 16


def _call(parameter: str, site: Site, *operands: Values) -> list[Values]:
    return site.walker.run(site[parameter], operands)


def _platform_index(site: Site) -> Values:
    """A kernel is the same on every platform, so it takes the default branch if there is one."""
    platforms = site["platforms"]
    chosen = next((n for n, names in enumerate(platforms) if names and "cpu" in names), 0)
    return array_of(site.constant(platforms.index(None) if None in platforms else chosen))


def _cond(site: Site, selector: Values, *operands: Values) -> list[Values]:
    branches = site["branches"]
    index = clamp(0, selector.item(), len(branches) - 1).cast(I32)
    if index.op == "constant":
        return site.walker.run(branches[index.data], operands)

    def compute(branch: Any, held: list[Value]) -> list[Value]:
        return flatten(site.walker.run(branch, unflatten(held, operands)))

    when, scalars = site.walker.graph.when, flatten(operands)
    outcomes = [when(index.eq(n), partial(compute, branch), scalars) for n, branch in enumerate(branches)]
    chosen = [pick(choices, index) for choices in zip(*outcomes, strict=True)]
    return unflatten(chosen, [var.aval for var in site.equation.outvars])


def _while(site: Site, *operands: Values) -> list[Values]:
    split, end = site["cond_nconsts"], site["cond_nconsts"] + site["body_nconsts"]
    walker, [test] = site.walker, site["cond_jaxpr"].out_avals

    # Under `vmap` the test is an array. The loop goes on while any of it is true, and updates only those parts.
    def tests(state: list[Values]) -> Values:
        return walker.run(site["cond_jaxpr"], [*operands[:split], *state])[0]

    def going(state: list[Values]) -> Value:
        return (walker.call(jnp.any, [test], [tests(state)]) if test.shape else tests(state)).item()

    def advance(state: list[Values]) -> list[Values]:
        arrays = walker.run(site["body_jaxpr"], [*operands[split:end], *state])
        if not test.shape:
            return arrays
        mask = tests(state)
        masks = [mask.reshape(test.shape + (1,) * (old.ndim - test.ndim)) for old in state]
        return [each(where, *three) for three in zip(masks, arrays, state, strict=True)]

    return walker.loop(going, advance, list(operands[end:]))


def scan_layout(params: Mapping[str, Any], operands: Sequence[Any]) -> tuple[int, int]:
    """How many of a scan's operands are constants, and how many of the next are carried."""
    if "ft_in" not in params:  # Before JAX 0.11.
        return params["num_consts"], params["num_carry"]
    constants, carried, _ = (len(list(group)) for group in params["ft_in"].update(tuple(operands)).unpack())
    return constants, carried


def _scan(site: Site, *operands: Values) -> list[Values]:
    walker, length = site.walker, site["length"]
    split, carried = scan_layout(site.equation.params, operands)
    end = split + carried
    zero = walker.graph.constant(0, I32)
    avals = [var.aval for var in site.equation.outvars[carried:]]
    arrays = [*operands[split:end], *(site.walker.zeros(aval) for aval in avals)]

    def advance(count: Value, arrays: list[Values]) -> list[Values]:
        index = length - 1 - count if site["reverse"] else count
        inputs = [walker.row(x, index) for x in operands[end:]]
        results = site.walker.run(site["jaxpr"], [*operands[:split], *arrays[:carried], *inputs])
        outputs = zip(arrays[carried:], results[carried:], strict=True)
        stacked = [walker.with_row(whole, part, index) for whole, part in outputs]
        return [*results[:carried], *stacked]

    if length <= _MOST_UNROLLED:
        for count in range(length):
            arrays = advance(zero + count, arrays)
        return arrays
    return walker.repeat(length, advance, arrays)


def _find(site: Site, module: str, *names: str) -> Callable[..., Any]:
    """The first of the names that this version of JAX has. Its definitions are not public."""
    defined = vars(importlib.import_module(f"jax._src.{module}"))
    for name in names:
        if name in defined:
            return defined[name]
    raise Unsupported(f"the kernel lacks the primitive `{site.equation.primitive.name}` of this version of JAX")


def _incomplete(site: Site, *operands: Values) -> Values:
    definition = _find(site, "lax.special", f"{site.equation.primitive.name}_impl")
    return site.walk(lambda *arrays: definition(*jnp.broadcast_arrays(*arrays), dtype=site.dtype), operands)


def _sampler(names: tuple[str, ...], option: str, site: Site, *operands: Values) -> Values:
    return site.walk(partial(_find(site, "random.core", *names), **{option: site[option]}), operands)


CALLS: dict[str, Rule] = {
    **dict.fromkeys(("jit", "remat2"), partial(_call, "jaxpr")),
    **dict.fromkeys(("closed_call", "custom_jvp_call", "custom_vjp_call"), partial(_call, "call_jaxpr")),
    "platform_index": _platform_index,
}
RULES: dict[str, Rule] = {
    **CALLS,
    **dict.fromkeys(("igamma", "igammac", "regularized_incomplete_beta"), _incomplete),
    "call_hi_primitive": lambda site, *x: site.walk(
        partial(site.equation.primitive.to_lojax, **site.equation.params), x
    ),
    "cond": _cond,
    "random_gamma": partial(_sampler, ("_gamma_impl_local", "_gamma_impl"), "log_space"),
    "random_poisson": partial(_sampler, ("_poisson_impl_local",), "dtype"),
    "scan": _scan,
    "while": _while,
}
