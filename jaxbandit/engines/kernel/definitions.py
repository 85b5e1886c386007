"""Primitives that JAX itself defines by simpler ones. The kernel walks those definitions, which are not public."""

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

import jax.numpy as jnp

from jaxbandit.engines.kernel.arrays import Values
from jaxbandit.engines.kernel.graph import Unsupported
from jaxbandit.engines.kernel.primitives import Rule, Site


def _find(site: Site, module: str, *names: str) -> Callable[..., Any]:
    """The first of the names that this version of JAX has."""
    defined = vars(importlib.import_module(f"jax._src.{module}"))
    for name in names:
        if name in defined:
            return defined[name]
    raise Unsupported(f"the kernel lacks the primitive `{site.equation.primitive.name}` of this version of JAX")


def _walk(site: Site, definition: Callable[..., Any], operands: tuple[Values, ...]) -> Any:
    return site.walker.call(definition, [atom.aval for atom in site.equation.invars], operands)


def _incomplete(site: Site, *operands: Values) -> Values:
    definition = _find(site, "lax.special", f"{site.equation.primitive.name}_impl")
    return _walk(site, lambda *arrays: definition(*jnp.broadcast_arrays(*arrays), dtype=site.dtype), operands)


def _sampler(names: tuple[str, ...], option: str, site: Site, *operands: Values) -> Values:
    return _walk(site, partial(_find(site, "random.core", *names), **{option: site[option]}), operands)


RULES: dict[str, Rule] = {
    **dict.fromkeys(("igamma", "igammac", "regularized_incomplete_beta"), _incomplete),
    "call_hi_primitive": lambda site, *x: _walk(
        site, partial(site.equation.primitive.to_lojax, **site.equation.params), x
    ),
    "random_gamma": partial(_sampler, ("_gamma_impl_local", "_gamma_impl"), "log_space"),
    "random_poisson": partial(_sampler, ("_poisson_impl_local",), "dtype"),
}
