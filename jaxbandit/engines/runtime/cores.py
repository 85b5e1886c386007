"""A JAX device for each CPU core, with a thread pool of its own on that core.

On JAX's shared pool a step's many small kernels hop between threads, which wastes much of a second core.
"""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from jaxlib import xla_client

_CAN_PIN = hasattr(os, "sched_setaffinity")
_devices: dict[int, Any] = {}
_lock = threading.Lock()


def core_devices() -> list[Any]:
    """One for each core that this process may use."""
    cores = sorted(os.sched_getaffinity(0)) if _CAN_PIN else list(range(os.cpu_count() or 1))
    with _lock, ThreadPoolExecutor(1) as thread:
        for core in set(cores) - _devices.keys():
            _devices[core] = thread.submit(_make_device, core).result()
    # Processes that use only their first few devices should not all crowd onto core 0.
    start = os.getpid() % len(cores)
    return [_devices[core] for core in cores[start:] + cores[:start]]


def move_to_core_of(device: Any) -> None:
    """Pin the calling thread beside a device from `core_devices`. For any other device it does nothing."""
    for core in [core for core, own in _devices.copy().items() if own is device and _CAN_PIN]:
        os.sched_setaffinity(0, {core})


def _make_device(core: int) -> Any:
    # A client sizes its pool to the cores of the thread that makes it, and its threads inherit them.
    if _CAN_PIN:
        os.sched_setaffinity(0, {core})
    client: Any = xla_client.make_cpu_client(asynchronous=False, num_devices=1)
    return client.local_devices()[0]
