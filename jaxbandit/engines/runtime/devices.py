"""Which devices run the trials."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax

from jaxbandit.engines.runtime.cores import core_devices
from jaxbandit.errors import InputError, unknown_name

DEVICE_CHOICES = ("auto", "cpu", "gpu")


@contextmanager
def own_settings() -> Iterator[None]:
    """The JAX settings that the engines need, for this thread alone and whatever the caller's are."""
    with (
        jax.enable_x64(True),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
        jax.disable_jit(False),
        jax.debug_nans(False),
        jax.debug_infs(False),
        jax.transfer_guard("allow"),
    ):
        yield


@contextmanager
def on_host() -> Iterator[None]:
    """`own_settings` for a small job: on the CPU, unless `JAX_PLATFORMS` leaves that out."""
    with own_settings(), jax.default_device(next(iter(_cpu_devices()), None)):
        yield


def _start_jax() -> None:
    try:
        jax.local_devices()
    # JAX asserts if it was told to use only CUDA and sees no card.
    except (RuntimeError, AssertionError) as error:
        cause = str(error).partition("\n")[0] or "it finds no such device"
        raise InputError(f"JAX cannot start with JAX_PLATFORMS={jax.config.jax_platforms or ''}: {cause}") from error  # type: ignore[attr-defined]


def _cpu_devices() -> list[Any]:
    _start_jax()
    try:
        return jax.local_devices(backend="cpu")
    except RuntimeError:
        return []


def find_workers(choice: str = "auto") -> list[Any]:
    """A device for each worker thread: every GPU, or else every CPU core.

    The two kinds are never mixed. Under XLA they round differently, so a result would depend on which took a trial.
    """
    if choice not in DEVICE_CHOICES:
        raise unknown_name("device", choice, DEVICE_CHOICES)
    _start_jax()
    if choice != "cpu":
        try:
            return jax.local_devices(backend="gpu")
        except RuntimeError as error:
            if choice == "gpu":
                raise InputError(
                    "--device gpu, but JAX finds no GPU: install the cuda12 or cuda13 extra on a machine with one, "
                    "or use --device cpu"
                ) from error
    devices = _cpu_devices()
    return devices if len(devices) > 1 else core_devices()


def describe(workers: list[Any]) -> str:
    kind = workers[0].device_kind
    return kind if workers[0].platform == "cpu" or len(workers) == 1 else f"{len(workers)} × {kind}"


def free_memory(device: Any) -> int:
    """Bytes that a GPU can still allocate."""
    stats = device.memory_stats() or {}
    return stats.get("bytes_limit", 2**31) - stats.get("bytes_in_use", 0)


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or (
        isinstance(error, jax.errors.JaxRuntimeError)
        and ("RESOURCE_EXHAUSTED" in str(error) or "out of memory" in str(error).lower())
    )
