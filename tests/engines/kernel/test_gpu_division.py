"""A GPU's own division, run on the host, against the processor's."""

import numpy as np
import pytest

from jaxbandit.engines.kernel.mapping import Mapped
from tests.engines.kernel.gpu_on_host import IS_POSSIBLE, GpuOnHost

pytestmark = pytest.mark.skipif(not IS_POSSIBLE, reason="they need Linux and a C compiler")


def operands(dtype):
    """Every pair of edge cases, random bits, and quotients that lie near the ends of the range."""
    info, random, word = np.finfo(dtype), np.random.default_rng(0), f"u{np.dtype(dtype).itemsize}"
    edges = np.array(
        [0, info.tiny / 2, info.tiny, 1.5 * info.tiny, 0.5, 1, 2 - info.eps, 3, info.max / 2, info.max, np.inf, np.nan],
        dtype,
    )
    pairs = np.reshape(np.meshgrid(*[np.concatenate([edges, -edges])] * 2), (2, -1))
    anything = random.integers(0, np.iinfo(word).max, (2, 8192), word).view(dtype)
    near = random.uniform(0.25, 4, (2, 2048)).astype(dtype)
    with np.errstate(over="ignore"):
        ends = [near * np.array([[end], [1]], dtype) for end in (info.tiny, info.max / 2)]
    return np.concatenate([pairs, anything, *ends], axis=1)


@pytest.mark.parametrize(("dtype", "is_inline"), [(np.float32, True), (np.float32, False), (np.float64, True)])
def test_it_has_the_cpus_bits(x64, dtype, is_inline):
    x, y = operands(dtype)
    on_gpu = Mapped(lambda x, y: x / y, x[0], y[0], load=lambda graph: GpuOnHost(graph, is_inline))(x, y)
    on_cpu = Mapped(lambda x, y: x / y, x[0], y[0])(x, y)
    np.testing.assert_array_equal(on_gpu, on_cpu)
    assert (np.signbit(on_gpu) == np.signbit(on_cpu))[~np.isnan(on_cpu)].all()
