from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from jaxbandit.engines.kernel.graph import Unsupported
from tests.engines.kernel.harness import assert_like_xla, edges, on_kernel, random_values

pytestmark = pytest.mark.usefixtures("x64", "unoptimised")
LANES = 100


def mixed(dtype, *shape):
    """Random values, with edge values and ties among them in most lanes."""
    random, shape = np.random.default_rng(0), (LANES, *shape)
    special = random.random(LANES) ** 2 > random.random(shape).T
    return np.where(special.T, random.choice(edges(dtype), shape), random_values(random, dtype, shape))


def whole(*shape, low=-9, high=9, dtype="f8", seed=1):
    """Values whose sums are exact in any order."""
    return np.random.default_rng(seed).integers(low, high, (LANES, *shape)).astype(dtype)


def test_shapes():
    def everything(x):
        padded = lax.pad(x, -1.0, [(1, -1, 0), (-1, 2, 1), (0, 0, 2)])
        return (
            (x.T, x.reshape(4, 6), lax.reshape(x, (6, 4), (2, 0, 1)), x[::-1, 1:, ::2], x[0, 1, 2], x[:, :0], padded),
            (jnp.concatenate([x, x], 1), jnp.stack([x, -x], 2), jnp.unstack(x[0, 0]), jnp.split(x, [1, 3], 2)),
            (jnp.tile(x[0], (2, 1, 2)), jnp.roll(x, 1, 2), jnp.triu(x[0]), jnp.eye(3) * x[0, 0, 0], x[:, None] + x),
            (jnp.array(x, copy=True), lax.stop_gradient(x), jax.device_put(x), lax.optimization_barrier((x, x[0]))),
        )

    assert_like_xla(everything, whole(2, 3, 4))


@pytest.mark.parametrize("dtype", ["f4", "f8", "i4", "u1", "?"])
def test_extremes_and_orders(dtype):
    def everything(x):
        flat = x.ravel()
        extremes = [f(x, axis=axis) for f in (jnp.max, jnp.min, jnp.argmax, jnp.argmin) for axis in (0, 1, None)]
        running = [f(flat, reverse=way) for f in (lax.cummax, lax.cummin) for way in (False, True) if dtype != "?"]
        orders = [jnp.argsort(flat[:size]) for size in (1, 2, 7, 15)], jnp.sort(x, axis=0), jnp.lexsort(x)
        return extremes, running, orders, jnp.argsort(x, descending=True), lax.top_k(x, 3), x.any(0), x.all(1)

    assert_like_xla(everything, mixed(dtype, 3, 5))


@pytest.mark.parametrize("dtype", ["f4", "i8"])
def test_sums_and_products(dtype):
    def everything(x, y):
        dots = x @ y, y @ y, x @ x.swapaxes(1, 2), jnp.einsum("bij,bkl->jbl", x, x), jnp.outer(y, y)
        sums = [x.sum(axis) for axis in (0, (0, 2), None)], x.prod(1), x[:, :0].sum(1), x[:, :0].prod()
        bits = [f(x.astype(int), (2,)) for f in (lax.reduce_and, lax.reduce_or, lax.reduce_xor)]
        return dots, sums, bits, x.cumsum(1), lax.cumsum(x, 2, reverse=True), x.cumprod(0), (x > 0) @ (y > 0)

    assert_like_xla(everything, whole(2, 3, 4, dtype=dtype), whole(4, dtype=dtype))


@pytest.mark.parametrize("dtype", ["i4", "i8", "u1"])
def test_reading_at_any_index(dtype):
    table = np.random.default_rng(0).random((30, 2))

    def everything(x, i):
        modes = (
            [x.at[i[:2], :, i[2:]].get(mode=mode) for mode in ("clip", "fill")],
            x.at[i].get(mode="fill", fill_value=7),
        )
        slices = lax.dynamic_slice(x, i[:3], (2, 1, 3)), x[i[0]], x[1, i[1], 2:], x.ravel()[i[0] * 5]
        batched = jnp.take_along_axis(x[0], i[:3, None], 1), jax.vmap(lambda row, at: row[at])(x[1], i[:3])
        return modes, slices, batched, x[:, i], (x > 0)[i[0]], jnp.asarray(table)[i * 4], jnp.asarray(table > 0.5)[i[0]]

    assert_like_xla(everything, whole(3, 3, 4), whole(4, low=-5, high=6, dtype=dtype))


@pytest.mark.parametrize("mode", ["drop", "clip"])
def test_writing_at_any_index(mode):
    def everything(x, i, new):
        kinds = [getattr(x[0].at[i], kind)(new, mode=mode) for kind in ("add", "subtract", "multiply", "min", "max")]
        sets = x.at[i[0]].set(x[1] + 1, mode=mode), x.at[1:, i[1]].set(new[0], mode=mode), x.at[i, i[::-1]].add(new)
        batched = jax.vmap(lambda row, at: row.at[at].add(1, mode=mode))(x, i), x[0].at[i[0]].apply(jnp.negative)
        entire = x.at[:].add(1), x.at[...].set(2), new[0].at[()].mul(3), x.at[i[:0]].set(1), x[i[:0]]
        return (
            kinds,
            sets,
            entire,
            batched,
            lax.dynamic_update_slice(x, x[:2, :2] * 2, i[:2]),
            jnp.bincount(i, length=4),
        )

    assert_like_xla(everything, whole(3, 4), whole(3, low=-6, high=6, dtype="i4"), whole(3, seed=2))


def test_loops_and_branches_that_differ_between_lanes():
    def collatz(n):
        def step(state):
            return lax.cond(state[0] % 2, lambda n: 3 * n + 1, lambda n: n // 2, state[0]), state[1] + 1

        return lax.while_loop(lambda state: state[0] > 1, step, (n, 0))[1]

    def never_ends_below_zero(n):
        return lax.while_loop(lambda state: state[0] != 0, lambda state: (state[0] - 1, state[1] + 2), (n, 0))[1]

    def everything(n, x):
        # The inner loop's length is the same in all lanes that run it, and not in those that are done.
        nested = lax.while_loop(
            lambda state: state[0] < n[0],
            lambda state: (state[0] + 1, state[1] + lax.fori_loop(0, 9 - state[0], jnp.add, 0)),
            (0, 0),
        )
        guarded = lax.cond(n[1] >= 0, never_ends_below_zero, jnp.negative, n[1])
        chosen = lax.switch(n[2], [jnp.sort, jnp.cumsum, lambda x: x * collatz(n[0])], x)
        scans = [
            lax.scan(
                lambda total, row: (total * row[0] % 7 + row[1], (total, row)),
                1.0,
                x.reshape(-1, 2)[:size],
                reverse=way,
            )
            for size in (0, 3, 20)
            for way in (False, True)
        ]
        last_step = lax.while_loop(lambda state: state[0] < n[0], lambda state: (state[0] + 1, state[0]), (0, -1))
        return nested, guarded, chosen, scans, last_step, jax.vmap(collatz)(n), lax.fori_loop(0, 50, jnp.add, x[0])

    assert_like_xla(everything, whole(3, low=-3, high=9, dtype="i8"), whole(40))


def test_everyday_jax():
    def everything(x):
        p = jax.nn.softmax(x)
        summaries = jnp.median(x), jnp.var(x), jnp.quantile(x, 0.3), jnp.linalg.norm(x), jax.nn.logsumexp(x), jnp.ptp(x)
        places = jnp.searchsorted(jnp.sort(x), 0.1), jnp.nonzero(x > 0, size=2), jnp.interp(x, jnp.arange(5.0), p)
        slopes = jax.grad(lambda x: jnp.sum(jax.checkpoint(jnp.tanh)(x) * x * jax.nn.relu(x)))(x)
        laws = jax.scipy.stats.norm.logcdf(x), jax.scipy.special.ndtri(p), jax.scipy.stats.beta.logpdf(p, 2, 3.5)
        others = (
            jax.scipy.special.rel_entr(p, p[::-1]),
            lax.cumlogsumexp(x),
            jnp.hypot(x, p),
            jnp.polyval(p, x),
            x % 0.3,
        )
        return summaries, places, slopes, laws, others

    assert_like_xla(everything, np.random.default_rng(0).standard_normal((LANES, 5)), ulps=200, floor=1)


def test_jax_random_gives_its_own_bits():
    r, fixed = jax.random, jax.random.key(5)

    def everything(seed, x):
        key = r.fold_in(r.key(seed), x[0].astype(int))
        keys = r.split(key, (2, 3))
        exact = [r.bits(key, (2,), dtype) for dtype in ("u1", "u2", "u4", "u8")], r.key_data(keys[1, seed % 3])
        narrow = r.key_data(r.key(seed.astype("i4"))), r.uniform(r.PRNGKey(seed)), r.uniform(r.fold_in(fixed, seed))
        arms = r.randint(key, (3,), 0, 7), r.permutation(key, 5), r.choice(key, 3, p=x / x.sum()), r.categorical(key, x)
        reals = r.normal(key, (3,)), r.normal(key, dtype="f4"), r.exponential(key), r.gumbel(key), r.laplace(key)
        return exact, narrow, arms, reals, r.bernoulli(key, 0.3), jax.vmap(r.uniform)(keys[0]), r.key_data(r.clone(key))

    seeds = random_values(np.random.default_rng(0), "i8", LANES)
    assert_like_xla(everything, seeds, whole(3, low=1), ulps=64, floor=1)


@pytest.mark.slow
def test_jax_randoms_rejection_samplers():
    def everything(seed, x):
        key = jax.random.key(seed)
        return jax.random.beta(key, x, x[::-1]), jax.random.gamma(key, x[0]), jax.random.poisson(key, 5 * x)

    assert_like_xla(everything, np.arange(LANES), whole(2, low=1) / 2, ulps=1000, floor=1)


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: jnp.linalg.cholesky(jnp.outer(x, x)), "primitive `cholesky`"),
        (lambda x: jax.pure_callback(np.sin, x, x), "call back to Python"),
        (lambda x: x.astype("f2").astype("f4"), "float16"),
        (lambda x: abs(x * 1j), "complex"),
        (lambda x: jax.random.uniform(jax.random.key(x[0].astype(int), impl="rbg")), "rbg"),
        (lambda x: (x[0] + jnp.arange(10**8)).sum(), "too large"),
        (partial(lax.bitcast_convert_type, new_dtype="u4"), "bitcast"),
    ],
)
def test_what_it_cannot_do_is_refused_with_the_reason(function, reason):
    with pytest.raises(Unsupported, match=reason):
        on_kernel(function, whole(3))
