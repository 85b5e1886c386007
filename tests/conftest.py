import functools
import gc
import os
import tempfile
from importlib.metadata import version

import pytest
from hypothesis import settings

# XLA's older code generator takes a third of the time on the tests' many small programs.
HAS_OLDER_EMITTERS = version("jaxlib").startswith("0.10.")
if HAS_OLDER_EMITTERS:
    os.environ["XLA_FLAGS"] = f"{os.environ.get('XLA_FLAGS', '')} --xla_cpu_use_fusion_emitters=false"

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

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture
def x64():
    import jax

    with jax.enable_x64(True):
        yield


@functools.cache
def unoptimised_programs():
    from jaxbandit.engines.runtime import compiler

    return compiler.Recent(compiler._KEPT_PROGRAMS)


@pytest.fixture(autouse=True)
def compiler_options(monkeypatch):
    """The engines compile as they do for users, unless a test is `unoptimised`."""
    from jaxbandit.engines.runtime import compiler

    if HAS_OLDER_EMITTERS:
        monkeypatch.setitem(compiler._CPU_OPTIONS, "xla_cpu_use_fusion_emitters", True)
    return compiler._CPU_OPTIONS


@pytest.fixture
def unoptimised(monkeypatch, compiler_options):
    """For small problems, where XLA's optimiser takes far longer than the run. No other test gets these programs."""
    import jax

    monkeypatch.delitem(compiler_options, "xla_cpu_use_fusion_emitters", raising=False)
    monkeypatch.setitem(compiler_options, "xla_backend_optimization_level", 0)
    monkeypatch.setattr("jaxbandit.engines.runtime.compiler._programs", unoptimised_programs())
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
