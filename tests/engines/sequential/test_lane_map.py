import functools
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from jaxbandit.core.others import Others
from jaxbandit.engines.sequential.lane_map import lane_map

pytestmark = pytest.mark.usefixtures("x64")


def sums(values):
    matrix = values[:3, None] + values
    scanned = lax.scan(lambda total, row: (total + row.sum(), row @ row), values[0], matrix, reverse=True)
    products = matrix @ values, matrix @ matrix.T, jnp.einsum("ij,ij->i", matrix, matrix), values.prod()
    return matrix.sum(), matrix.sum(axis=1), matrix.cumsum(axis=1), lax.cumprod(values, reverse=True), products, scanned


def test_no_sum_of_floats_is_left_for_xla_to_order():
    program = str(jax.make_jaxpr(lane_map(sums, fences=False))(np.ones((20, 64))))
    assert not re.search(r"reduce_sum|reduce_prod|dot_general|cumsum|cumprod", program)


def assorted(values, arm):
    shared = jnp.arange(len(values)) / 7
    halvings = lax.while_loop(lambda state: state[0].sum() > 1, lambda state: (state[0] / 2, state[1] + 1), (values, 0))
    return {
        "folds": jnp.stack([values.sum(), values.max(), values.min(), (values > 0.9).any(), (values > 0.1).all()]),
        "picks": jnp.stack([values[arm], values[arm - 3], shared[arm], (values > 0.5)[arm]]),
        "places": jnp.stack([jnp.argmax(values), jnp.argmin((4 * values).astype(int))]),
        "mixed": jnp.where(values > shared, values - values.mean(), jnp.clip(shared, values[0], 0.5)),
        "matrix": (values[:, None] * values[None, :]).sum(axis=0),
        "fallbacks": jnp.sort(values).cumsum().at[arm].add(1) + jax.nn.softplus(values) + jax.nn.softmax(values),
        "branch": lax.cond(arm > 0, jnp.sin, jnp.cos, values),
        "loops": (halvings, lax.fori_loop(0, 3, lambda step, total: total + step * values, values)),
        "mapped loops": jax.vmap(lambda pair: lax.while_loop(lambda pair: pair[0] > 0.1, lambda pair: pair / 2, pair))(
            jnp.stack([values, values[::-1]], axis=1)[:2]
        ),
        "rivals": Others(arm, len(values)).including(Others(arm, len(values)).of(values).cumsum(), -1.0),
        "constant": shared,
        "sums": sums(values),
        "empty": values[:0].sum() + values[:0].cumsum().size,
        "bits": lax.bitcast_convert_type(values, jnp.int64) + lax.bitcast_convert_type(values, jnp.int32)[:, 0],
        "keys": jax.random.key_data(jax.random.key(lax.optimization_barrier(arm))),
    }


@pytest.mark.parametrize(("arms", "fences"), [(3, True), (17, False), (141, True)])
def test_it_computes_what_vmap_does(arms, fences):
    random = np.random.default_rng(0)
    arguments = random.random((arms, 5)), random.integers(0, arms, 5)
    found = jax.jit(lane_map(assorted, fences=fences))(*arguments)
    expected = jax.jit(jax.vmap(assorted, in_axes=-1, out_axes=-1))(*arguments)
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-12, atol=1e-15, strict=True), found, expected)


def costly(x):
    return jnp.exp(x) - 1


def long_call(x):
    return jax.jit(lambda x: functools.reduce(jnp.subtract, [x] * 200))(x)


@pytest.mark.parametrize(
    ("function", "stored"),
    [
        (lambda x: (lambda y: (y + 1, y * 2))(costly(x)), ["sub"]),
        (lambda x: (lambda y: (y + 1, y * 2))(x - 1), []),
        (lambda x: (lambda y: (y + 1) * y)(costly(x)), []),
        (lambda x: (x - 1) * jnp.arange(3.0), ["sub"]),
        (lambda x: x.astype(jnp.float32) + 1, ["convert_element_type"]),
        (lambda x: long_call(x) + 1, ["sub"]),
    ],
    ids=["costly and shared", "cheap and shared", "shared within a chain", "broadcast", "narrowed", "long call"],
)
def test_it_stores_what_xla_would_be_slow_to_compute_again(function, stored):
    for fences, expected in ((True, stored), (False, [])):
        equations = jax.make_jaxpr(lane_map(function, fences=fences))(np.ones(5)).eqns
        makers = {equation.outvars[0]: equation.primitive.name for equation in equations}
        barriers = [equation for equation in equations if equation.primitive.name == "optimization_barrier"]
        assert [makers[barrier.invars[0]] for barrier in barriers] == expected


def test_a_quotient_that_is_read_twice_does_not_split_its_chain():
    def series(x, y):
        gap = x - y
        v = gap / (x + y)
        return v * ((0.3 * v * v + 2) * (v * v) + gap)

    compiled = jax.jit(lane_map(series, fences=True)).lower(*np.ones((2, 64))).compile()
    assert compiled.as_text().count(" fusion(") == 1
