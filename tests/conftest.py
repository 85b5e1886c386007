import gc
import os
import tempfile

import pytest
from hypothesis import settings

# One compilation cache for a whole test run, and never the user's own. Set before JAX is imported.
if "PYTEST_XDIST_WORKER" not in os.environ:
    _cache = tempfile.TemporaryDirectory(prefix="jaxbandit-tests-")
    os.environ["JAXBANDIT_CACHE_DIR"] = os.environ.get("JAXBANDIT_TEST_CACHE", _cache.name)
    os.environ["JAX_COMPILATION_CACHE_DIR"] = os.path.join(os.environ["JAXBANDIT_CACHE_DIR"], "jax")
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.05"

# A core for each test process is quicker than all of them spreading over every core.
CORES = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
if CORES and "PYTEST_XDIST_WORKER" in os.environ:
    _number, _workers = int(os.environ["PYTEST_XDIST_WORKER"][2:]), int(os.environ["PYTEST_XDIST_WORKER_COUNT"])
    os.sched_setaffinity(0, CORES[_number::_workers] or CORES)
gc.set_threshold(200_000)
_UNOPTIMISED_PROGRAMS = []

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture
def x64():
    import jax

    with jax.enable_x64(True):
        yield


@pytest.fixture
def unoptimised(monkeypatch):
    """For small problems, where XLA's optimiser takes far longer than the run. No other test gets these programs."""
    import jax

    from jaxbandit.engines.runtime import compiler

    monkeypatch.setitem(compiler._CPU_OPTIONS, "xla_backend_optimization_level", 0)
    _UNOPTIMISED_PROGRAMS[:] = _UNOPTIMISED_PROGRAMS or [compiler.Recent(compiler._KEPT_PROGRAMS)]
    monkeypatch.setattr(compiler, "_programs", _UNOPTIMISED_PROGRAMS[0])
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)


@pytest.fixture
def all_cores():
    if not CORES:
        yield
        return
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, CORES)
    yield
    os.sched_setaffinity(0, before)


@pytest.fixture(autouse=True)
def no_second_compilation_for_the_tail(monkeypatch):
    monkeypatch.setattr("jaxbandit.engines.sequential.xla_runner._TAIL_PATIENCE_SECONDS", float("inf"))
