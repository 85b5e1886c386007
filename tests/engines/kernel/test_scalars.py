import jax
import jax.numpy as jnp
import mpmath
import numpy as np
import pytest
from jax import lax
from scipy import special

from tests.engines.kernel.harness import FLOATS, INTEGERS, assert_like_xla, assert_same, edges, on_kernel, on_xla, pairs

pytestmark = pytest.mark.usefixtures("x64", "as_for_users")
ORDER = "eq ne lt le gt ge max min"
BITS = "bitwise_and bitwise_or bitwise_xor"
SHIFTS = "shift_left shift_right_logical shift_right_arithmetic"


def named(names, *operands):
    return {name: getattr(lax, name)(*operands) for name in names.split()}


def conversions(x):
    return {dtype: lax.convert_element_type(x, dtype) for dtype in ["?", *INTEGERS, *FLOATS]}


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_are_exactly_xlas(dtype):
    def everything(x, y):
        signed = named("abs", x) if dtype[0] == "i" else {}
        return (
            named(f"add sub mul div rem {ORDER} {BITS} {SHIFTS}", x, y),
            named("neg sign bitwise_not population_count clz square", x) | signed,
            [named(f"div rem {SHIFTS}", x, x.dtype.type(number)) for number in (0, 3, 64)],
            (conversions(x), lax.clamp(y, x, y + 5), x**3, lax.select_n(x % 3, x, y, x + y), x // y, x % y),
        )

    assert_like_xla(everything, *pairs(dtype))


def test_booleans_are_exactly_xlas():
    assert_like_xla(lambda x, y: (named(f"{ORDER} {BITS}", x, y), ~x, conversions(x), jnp.where(x, y, ~y)), *pairs("?"))


@pytest.mark.parametrize("dtype", FLOATS)
def test_rounded_arithmetic_is_exactly_xlas(dtype):
    def everything(x, y):
        rounded = [lax.round(x, method) for method in lax.RoundingMethod]
        return (
            named(f"add sub mul div rem nextafter {ORDER}", x, y),
            named("neg abs sign floor ceil sqrt is_finite square", x),
            (conversions(x), rounded, lax.clamp(y, x, 2 * y), jnp.maximum(x, 1), jnp.minimum(2, x), jnp.copysign(x, y)),
            lax.bitcast_convert_type(x, f"u{dtype[1]}"),
        )

    assert_like_xla(everything, *pairs(dtype))


def test_subnormal_numbers_are_zero_inside_the_kernel_alone():
    tiny = np.finfo(np.float32).tiny
    assert on_kernel(lambda x: x * x, np.float32([1e-20])).tolist() == [0]
    assert tiny * np.float32(0.25) > 0


EXACT = {
    **{name: getattr(np, name) for name in ("log", "log1p", "log2", "exp", "expm1", "exp2", "cbrt")},
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{f"arc{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{name: getattr(special, name) for name in ("erf", "erfinv", "expit")},
}


def jax_function(name):
    return getattr(jnp, name, None) or getattr(jax.scipy.special, name)


def wide_values(dtype):
    random = np.random.default_rng(1)
    near_one = 1 - 10 ** random.uniform(-16, 0, 1000)
    sizes = np.concatenate([10 ** random.uniform(-30, 9, 3000), random.uniform(0, 5, 3000), near_one])
    return (np.concatenate([sizes, random.uniform(0, 750, 1000)]) * random.choice([-1, 1], 8000)).astype(dtype)


@pytest.mark.parametrize("dtype", FLOATS)
def test_functions_are_within_a_few_ulps_of_the_truth(dtype):
    x = np.concatenate([wide_values(dtype), edges(dtype)[~(abs(edges(dtype)) > 1e15) | np.isinf(edges(dtype))]])
    found = on_kernel(lambda x: {name: jax_function(name)(x) for name in EXACT}, x)
    with np.errstate(all="ignore"):
        assert_same(found, {name: exact(x.astype(float)).astype(dtype) for name, exact in EXACT.items()}, ulps=4)


@pytest.mark.parametrize("dtype", FLOATS)
def test_functions_agree_with_xla_also_at_the_edges(dtype):
    names = [*EXACT, "erfc", "gammaln", "ndtr", "logit"]

    def everything(x):
        digamma = lax.digamma(jnp.where(x == 0, 0, x))  # The sign of a zero is not kept.
        return {name: jax_function(name)(x) for name in names}, lax.rsqrt(x), x**-2, digamma

    x = np.concatenate([edges(dtype)[~(abs(edges(dtype)) > 1e9) | np.isinf(edges(dtype))], np.linspace(-9.9, 9.9, 200)])
    assert_like_xla(everything, x.astype(dtype), ulps=500, floor=1)


def test_an_angle_too_large_to_reduce_gives_nan():
    assert np.isnan(on_kernel(lambda x: jnp.stack([jnp.sin(x), jnp.cos(x)]), np.array([1e16, -1e300]))).all()


def test_the_gamma_function_and_the_normal_tail_are_precise():
    x = np.concatenate([np.random.default_rng(2).uniform(-20, 26, 150), 10.0 ** np.arange(-9, 12)])
    found = on_kernel(lambda x: (lax.lgamma(x), lax.digamma(x), lax.erfc(x)), x)
    with mpmath.workdps(30):
        exact = [[float(f(each).real) for each in x] for f in (mpmath.loggamma, mpmath.digamma, mpmath.erfc)]
    assert_same(found[:2], tuple(np.array(exact[:2])), ulps=32, floor=1)
    assert_same(found[2], np.array(exact[2]), ulps=8)


@pytest.mark.parametrize("dtype", FLOATS)
def test_powers_and_angles_of_two_numbers(dtype):
    x, y = pairs(dtype, 3000)
    found = on_kernel(lambda x, y: (lax.pow(x, y), lax.atan2(x, y)), x, y)
    with np.errstate(all="ignore"):
        exact = tuple(f(x.astype(float), y.astype(float)).astype(dtype) for f in (np.power, np.arctan2))
    assert_same(found, exact, ulps=4)
    assert_same(found, on_xla(lambda x, y: (lax.pow(x, y), lax.atan2(x, y)), x, y), ulps=4)


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_power_that_a_float_can_hold_is_exact(dtype):
    """Rules round such powers up and down, as in the length of a phase."""
    cases = [(b, e, b**e) for b in range(2, 40) for e in range(53) if b**e < 2 ** np.finfo(dtype).nmant]
    cases += [(0.5, e, 0.5**e) for e in range(100)] + [(b * b, 0.5, b) for b in range(2000)] + [(-3, 3, -27)]
    base, exponent, power = np.array(cases, dtype).T
    assert_same(on_kernel(lax.pow, base, exponent), power)


def test_incomplete_gamma_and_beta_functions():
    a, b, x = np.random.default_rng(3).uniform(0, [[9], [9], [1]], (3, 50))
    assert_like_xla(lambda a, b, x: (lax.igamma(a, b), lax.igammac(a, b), lax.betainc(a, b, x)), a, b, x, ulps=2000)


def test_a_product_is_fused_into_a_sum_only_if_nothing_else_reads_it():
    x = np.random.default_rng(4).random((50, 3))

    def distance_from_top(x):
        scores = x * x[::-1]
        return scores - jnp.max(scores)

    assert (on_kernel(distance_from_top, x).max(axis=1) == 0).all()
    assert on_kernel(lambda x: x * x - 1, np.array([1 + 2.0**-30])).tolist() == [2.0**-29 + 2.0**-60]
