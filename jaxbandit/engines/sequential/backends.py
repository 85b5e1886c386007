"""Which backend runs a sequential job: the kernel wherever it wins and can be trusted, and otherwise XLA."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from jaxbandit.core.others import FEW_ARMS
from jaxbandit.core.rule import SequentialRule
from jaxbandit.engines.kernel.cpu import CpuKernel
from jaxbandit.engines.kernel.cuda import GpuKernel, LaunchError
from jaxbandit.engines.kernel.graph import TOO_LARGE, Unsupported
from jaxbandit.engines.kernel.liveness import Liveness
from jaxbandit.engines.kernel.mapping import MOST_WORK
from jaxbandit.engines.runtime.compiler import Compiler
from jaxbandit.engines.runtime.devices import own_settings
from jaxbandit.engines.runtime.pool import Backend
from jaxbandit.engines.sequential.kernel_runner import KernelRunner, build_graph
from jaxbandit.engines.sequential.lanes import Goal, Lanes, Order, idle_lanes, one_lane
from jaxbandit.engines.sequential.traced import TracedProgram
from jaxbandit.engines.sequential.trial import Inputs
from jaxbandit.errors import InputError

BACKENDS = ("auto", "kernel", "xla")
# The most instructions for `auto`. Past them a kernel is slow to compile, and on a GPU outgrows the registers.
# The choice must not depend on the number of trials or of workers, since the two backends round differently.
_MOST_ON_CPU, _MOST_ON_GPU = 50_000, 20_000
_MOST_SCRATCH = 2**32
"""The bytes for all cores together."""
_CHECKED_TRIALS, _CHECKED_WARPS, _CHECKED_STEPS = 256, 8, 200


class Kernels:
    """One program's kernel on the CPU, and on each GPU where it has given the same bits."""

    def __init__(
        self, program: TracedProgram, inputs: Inputs, goal: Goal, has_loops: bool, most_instructions: int | None = None
    ) -> None:
        self.lane = one_lane(program)
        self.has_loops = has_loops
        most_work = 6 * most_instructions if most_instructions else MOST_WORK
        self.graph = build_graph(program, inputs, goal, most_work, has_loops)
        if most_instructions and Liveness(self.graph).sizes.total() > most_instructions:
            raise Unsupported(TOO_LARGE)
        self.on_cpu = CpuKernel(self.graph)
        self._on_gpus: dict[int, GpuKernel] = {}
        self._gpu_trouble: str | None = None

    def trouble_on(self, devices: Sequence[Any], inputs: Inputs, goal: Goal, compiler: Compiler) -> str | None:
        """Why the kernel cannot be used there, if so. One bad GPU rules out all, so that no run mixes the backends."""
        cards = [device.local_hardware_id for device in devices if device.platform != "cpu"]
        for card in cards:
            if card not in self._on_gpus and not self._gpu_trouble:
                with compiler.working():
                    self._gpu_trouble = self._admit(card, inputs, goal)
                if self._gpu_trouble:
                    warnings.warn(f"XLA takes over, because {self._gpu_trouble}", stacklevel=1)
        return self._gpu_trouble if cards else None

    def backend(self, on_cpu: bool) -> Backend:
        """While one thread copies and files a GPU's page, the other's launch keeps the card busy."""
        backend = Backend("kernel", None, threads=1 if on_cpu else 2)
        if not self.has_loops:
            return backend
        if on_cpu:
            return backend._replace(most_workers=max(1, _MOST_SCRATCH // self.on_cpu.code.scratch), widest=1)
        return backend._replace(widest=min(kernel.most_lanes for kernel in self._on_gpus.values()))

    def runner(self, inputs: Inputs, goal: Goal, device: Any, width: int) -> KernelRunner:
        """A core runs one vector of lanes. A GPU runs up to `width`, but no more than it holds at once."""
        if device.platform == "cpu":
            return KernelRunner(self.on_cpu, inputs, goal, idle_lanes(self.lane, self.on_cpu.width))
        kernel = self._on_gpus[device.local_hardware_id]
        lanes = min(kernel.most_lanes, max(1, width // kernel.width) * kernel.width)
        return KernelRunner(kernel, inputs, goal, idle_lanes(self.lane, lanes), self.on_cpu)

    def agrees(self, kernel: Any, inputs: Inputs, goal: Goal) -> bool:
        """Whether another compilation of the graph gives the CPU's very states and endings, on a few hundred trials."""
        samples = (self._sample(each, inputs, goal) for each in (kernel, self.on_cpu))
        return all(np.array_equal(ours, theirs, equal_nan=True) for ours, theirs in zip(*samples, strict=True))

    def _admit(self, card: int, inputs: Inputs, goal: Goal) -> str | None:
        try:
            kernel = GpuKernel(self.graph, card)
            if not self.agrees(kernel, inputs, goal):
                return f"the kernel gave other results on GPU {card} than on the CPU"
        except (LaunchError, MemoryError) as error:
            return f"the kernel did not launch on GPU {card} ({error})"
        self._on_gpus[card] = kernel
        return None

    def _sample(self, kernel: Any, inputs: Inputs, goal: Goal) -> list[Any]:
        """All that two launches make of a trial in every lane, in the order of the trials."""
        trials = _CHECKED_WARPS if self.has_loops else _CHECKED_TRIALS
        runner = KernelRunner(kernel, inputs, goal, idle_lanes(self.lane, trials))
        first = runner.advance(Order.of(range(trials), segment_steps=_CHECKED_STEPS))
        halfway = _by_number(runner.lanes())
        ended = first.page[0].T[np.flatnonzero(halfway.level_index[: first.page.shape[-1]])]
        later = runner.advance(Order.of(range(0), segment_steps=10 * _CHECKED_STEPS)).endings
        logged = [column[np.argsort(later.number)] for column in later]
        return jax.tree.leaves([halfway, ended, logged, _by_number(runner.lanes())])


def _by_number(lanes: Lanes) -> Lanes:
    return jax.tree.map(lambda array: array[..., np.argsort(lanes.number)], lanes)


def choose(
    wanted: str,
    rule: SequentialRule,
    traced: Callable[[bool], TracedProgram],
    inputs: Inputs,
    goal: Goal,
    compiler: Compiler,
    devices: Sequence[Any],
) -> tuple[Backend, Kernels | None]:
    """`traced` gives the program with or without shortcuts. Raises `InputError` if a wanted kernel cannot be had."""
    if wanted == "xla":
        traced(False)
        return Backend("xla", "it was asked for"), None
    on_cpu, arms = devices[0].platform == "cpu", len(inputs.means)
    limit = (_MOST_ON_CPU if on_cpu else _MOST_ON_GPU) if wanted == "auto" else None

    def built(has_loops: bool, limit: int | None) -> Kernels | str:
        program = traced(has_loops)

        def build() -> Kernels | str:
            try:
                return Kernels(program, inputs, goal, has_loops, limit)
            except Unsupported as reason:
                return str(reason)

        with own_settings():
            return compiler.keep((program, has_loops, limit), inputs, build)

    # The two kinds of kernel add in different orders, so the choice between them is the same on every device.
    if arms <= FEW_ARMS:
        kernels = built(False, limit)
    elif arms > rule.most_arms_unrolled or isinstance(kernels := built(False, _MOST_ON_GPU), str):
        kernels = built(True, limit)
    reason = kernels if isinstance(kernels, str) else kernels.trouble_on(devices, inputs, goal, compiler)
    if reason is None and isinstance(kernels, Kernels):
        return kernels.backend(on_cpu), kernels
    if wanted == "kernel":
        raise InputError(f"{rule.name} needs XLA here, because {reason}: use the backend auto")
    return Backend("xla", reason), None
