"""Compiles each program once, and keeps that time apart from the simulation's."""

import math
import os
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np
from jax._src.config import persistent_cache_min_compile_time_secs
from jax.experimental.serialize_executable import deserialize_and_load, serialize

from jaxbandit.engines.runtime import cache
from jaxbandit.engines.runtime.recent import Recent
from jaxbandit.engines.runtime.tracing import Trace, digest_of, reading

_CPU_OPTIONS: dict[str, Any] = {
    "xla_cpu_prefer_vector_width": 512,
    # This pass would remove optimisation barriers before fusion, which is where the engines need them.
    "xla_disable_hlo_passes": "cse_barrier_expander",
}
# Each core holds a copy of each program, so a large machine keeps fewer.
_KEPT_PROGRAMS = min(24, max(4, 128 // (os.cpu_count() or 1)))


class _CpuProgram:
    """Machine code, and a loaded copy of it for each CPU client that has asked.

    The code is kept in our own cache and never in JAX's: what JAX loads from there cannot be serialised again.
    """

    def __init__(self, traced: Any, device: Any) -> None:
        lowered = traced.lower()
        self._trees = lowered.in_tree, lowered.out_tree
        self._copies: dict[Any, Any] = {}
        # In jax 0.12 the text leaves out long constants, which the stored code holds.
        content = lowered.as_text(), digest_of(traced.jaxpr), [str(tree) for tree in self._trees]
        name = cache.entry_name(content, _CPU_OPTIONS, jax.__version__, jax.lib.__version__, device.id)
        self._code = cache.load(name) or b""
        if not self._code:
            with persistent_cache_min_compile_time_secs(math.inf):
                self._copies[device.client] = lowered.compile(_CPU_OPTIONS)
            self._code = serialize(self._copies[device.client])[0]
            cache.store(name, self._code)
        self.on(device)

    def on(self, device: Any) -> Any:
        if device.client not in self._copies:
            copy = deserialize_and_load(self._code, *self._trees, backend=device.client, execution_devices=[device])
            self._copies[device.client] = copy
        return self._copies[device.client]


_programs = Recent(_KEPT_PROGRAMS)


class Compiler:
    def __init__(self) -> None:
        self.seconds = 0.0

    @contextmanager
    def working(self) -> Iterator[None]:
        """Counts the time inside as compilation."""
        before, began = self.seconds, time.perf_counter()
        try:
            yield
        finally:
            self.seconds = before + time.perf_counter() - began

    def keep(self, name: Hashable, examples: Any, build: Callable[[], Any]) -> Any:
        """As `Recent.get`."""
        return _programs.get(name, examples, self.working()(build))

    def compile(
        self, name: Hashable, function: Callable[..., Any], device: Any, *examples: Any, calls_python: bool = False
    ) -> Any:
        """`function` on `device`, for arguments like `examples`. Functions of equal `name` must be interchangeable.

        Code that `calls_python` cannot be copied, so each CPU client compiles its own.
        """
        options = _CPU_OPTIONS if device.platform == "cpu" else None
        is_copied = device.platform == "cpu" and not calls_python

        def build() -> Any:
            placed = jax.sharding.make_single_device_sharding(device)
            shapes = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=placed), examples)

            def jaxbandit_program(*arguments: Any) -> Any:
                return function(*arguments)

            # Were unused inputs dropped, two programs that read different ones could have the same text.
            traced = jax.jit(jaxbandit_program, keep_unused=True).trace(*shapes)
            return _CpuProgram(traced, device) if is_copied else traced.lower().compile(options)

        program = self.keep((name, device.platform, device.id, calls_python and device.client), examples, build)
        return program.on(device) if is_copied else program


def call_compiled(function: Callable[..., Any], *arguments: Any) -> Any:
    """`function(*arguments)` as NumPy arrays, on JAX's default device. The arguments are pytrees of arrays.

    Stock code is traced once for each shape. Under a mark it is traced at each call, and named by what it computes.
    """
    device = jax.config.jax_default_device or jax.local_devices()[0]  # type: ignore[attr-defined]
    leaves = [np.asarray(leaf) for leaf in jax.tree.leaves(arguments)]
    layout = jax.tree.structure(arguments)

    def of_leaves(*leaves: Any) -> Any:
        return function(*jax.tree.unflatten(layout, leaves))

    if reading.value is None:
        program = Compiler().compile((function, layout), of_leaves, device, *leaves)
    else:
        trace = Trace(of_leaves, *leaves)
        name = trace, jax.tree.structure(trace.shapes)
        program = Compiler().compile(name, trace, device, *leaves, calls_python=trace.calls_python)
    return jax.device_get(program(*leaves))
