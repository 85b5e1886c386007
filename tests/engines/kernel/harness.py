"""Runs a function as a kernel and under XLA, a lane for each row of its arguments."""

from unittest import mock

import jax
import numpy as np

from jaxbandit.engines.kernel.mapping import Mapped

INTEGERS = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"]
FLOATS = ["f4", "f8"]


def on_kernel(function, *arguments, **options):
    mapped = Mapped(function, *(array[0] for array in arguments), **options)
    results = mapped(*(np.moveaxis(array, 0, -1) for array in arguments))
    return jax.tree.map(lambda array: np.moveaxis(array, -1, 0), results)


def on_xla(function, *arguments):
    """A lane at a time, since `vmap` swaps some primitives for others."""
    return jax.device_get(jax.jit(lambda *rows: jax.lax.map(lambda row: function(*row), rows))(*arguments))


def assert_same(found, expected, ulps=0, floor=0.0):
    """Floats may differ by `ulps` of the larger of themselves and `floor`. NaN and infinities must match."""
    for (path, ours), theirs in zip(jax.tree.leaves_with_path(found), jax.tree.leaves(expected), strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), path
        if ulps and ours.dtype.kind == "f":
            limits = np.finfo(ours.dtype)
            rtol = ulps * limits.eps
            np.testing.assert_allclose(ours, theirs, rtol, max(rtol * floor, 2 * limits.tiny), err_msg=str(path))
        else:
            np.testing.assert_array_equal(ours, theirs, err_msg=str(path))


def assert_like_xla(function, *arguments, ulps=0, floor=0.0):
    """With more than one axis to an argument, also in loops, as if arrays of three elements were long."""
    expected = on_xla(function, *arguments)
    assert_same(on_kernel(function, *arguments), expected, ulps, floor)
    if any(argument.ndim > 1 for argument in arguments):
        with mock.patch("jaxbandit.engines.kernel.loops.graph.LONGEST_UNROLLED", 2):
            assert_same(on_kernel(function, *arguments, with_loops=True), expected, ulps, floor)


def edges(dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind == "f":
        sizes = [0, np.finfo(dtype).tiny, 1e-10, 0.5, 1, 1.5, 2, 2.5, 3, 255, 2**31, 2**32, 2**63, 2**64, np.inf]
        return np.array([np.nan, np.finfo(dtype).max, *sizes, *(-np.array(sizes, float))], dtype)
    limits, bits = np.iinfo(dtype), 8 * dtype.itemsize
    numbers = [0, 1, 2, 7, bits - 1, bits, bits + 1, limits.max - 1, limits.max]
    return np.array(numbers + ([-1, -2, -bits, limits.min, limits.min + 1] if limits.min else []), dtype)


def random_values(random, dtype, shape):
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        return (random.standard_normal(shape) * 10 ** random.uniform(-2, 2, shape)).astype(dtype)
    if dtype.kind == "b":
        return random.random(shape) < 0.5
    limits = np.iinfo(dtype)
    return random.integers(limits.min, limits.max, shape, dtype) >> random.integers(0, 8 * dtype.itemsize, shape, dtype)


def pairs(dtype, size=300):
    """Every pair of edge values, and random ones."""
    random, grids = np.random.default_rng(0), np.meshgrid(edges(dtype), edges(dtype))
    return [np.concatenate([grid.ravel(), random_values(random, dtype, size)]) for grid in grids]
