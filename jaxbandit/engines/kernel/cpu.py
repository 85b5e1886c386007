"""Compiles a graph for this processor, and calls it."""

import ctypes
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import llvmlite
import llvmlite.binding as llvm
import numpy as np
from numpy.typing import NDArray

from jaxbandit.engines.kernel.emitter import Code, buffer_parameters
from jaxbandit.engines.kernel.graph import Graph, Unsupported
from jaxbandit.engines.kernel.instructions import Style
from jaxbandit.engines.kernel.liveness import Liveness
from jaxbandit.engines.kernel.loops.data import CACHE_LINE
from jaxbandit.engines.kernel.loops.emitter import emitter_for
from jaxbandit.engines.kernel.loops.graph import PADDING, LoopGraph
from jaxbandit.engines.runtime import cache

_MOST_DOUBLED = 1100
# Each sets the thread's mode to flush subnormal numbers to zero, as XLA does, around `{run}`. They are slow otherwise.
_FLUSHING = {
    "x86_64": """
        %saved = alloca i32
        %mode = alloca i32
        call void @llvm.x86.sse.stmxcsr(ptr %saved)
        store i32 u0x9FC0, ptr %mode
        call void @llvm.x86.sse.ldmxcsr(ptr %mode)
        {run}
        call void @llvm.x86.sse.ldmxcsr(ptr %saved)""",
    "aarch64": """
        %saved = call i64 @llvm.aarch64.get.fpcr()
        call void @llvm.aarch64.set.fpcr(i64 u0x1000000)
        {run}
        call void @llvm.aarch64.set.fpcr(i64 %saved)""",
}
_DECLARATIONS = {
    "x86_64": "declare void @llvm.x86.sse.stmxcsr(ptr)\ndeclare void @llvm.x86.sse.ldmxcsr(ptr)",
    "aarch64": "declare i64 @llvm.aarch64.get.fpcr()\ndeclare void @llvm.aarch64.set.fpcr(i64)",
}
_OPTIMISATION = 1
"""The level of LLVM's code generator. It changes no result."""


class Processor(NamedTuple):
    triple: str
    name: str
    features: str

    @property
    def architecture(self) -> str:
        return self.triple.partition("-")[0].replace("arm64", "aarch64")

    def has(self, feature: str) -> bool:
        return f"+{feature}" in self.features.split(",")

    def style(self, graph: Graph) -> Style:
        if self.architecture not in _FLUSHING or (self.architecture == "x86_64" and not self.has("fma")):
            raise Unsupported("the kernel needs an Arm64 processor, or an x86-64 one with fused multiply-add")
        if self.has("avx512dq"):
            return Style(16)
        # Two vectors at once hide each other's waiting, as long as their values mostly fit in the registers.
        longest = 1 if isinstance(graph, LoopGraph) else max(Liveness(graph).sizes.values())
        doubled = self.architecture == "x86_64" and longest <= _MOST_DOUBLED
        return Style(16 if doubled else 8, plain_vectors=self.architecture == "x86_64")


@functools.cache
def this_processor() -> Processor:
    triple = llvm.get_process_triple()
    # LLVM lists no features on every Arm system, and the kernel uses none that Arm64 may lack.
    features = llvm.get_host_cpu_features().flatten() if triple.startswith("x86") else ""
    return Processor(triple, llvm.get_host_cpu_name(), features)


@functools.cache
def find_target(triple: str) -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple(triple)


def parse(source: str, machine: Any) -> Any:
    module = llvm.parse_assembly(source, llvm.create_context())
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    return module


def lanes_at_once(graph: Graph, style: Style) -> int:
    return 1 if isinstance(graph, LoopGraph) else max(1, style.width)


def _source(graph: Graph, code: Code, style: Style, architecture: str) -> str:
    """`@kernel` runs the lanes a vector at a time. `@lanes` is not inlined, so all arithmetic is flushed."""
    buffers = buffer_parameters(graph)
    run = f"""br label %vector
        vector:
        %first = phi i32 [0, %entry], [%next, %vector]
        call void @lanes(i32 %first, i32 %count, i32 %count, {buffers})
        %next = add i32 %first, {lanes_at_once(graph, style)}
        %more = icmp slt i32 %next, %count
        br i1 %more, label %vector, label %done
        done:"""
    return f"""{code.source}
        define void @kernel(i32 %count, {buffers}) nounwind {{
        entry: {_FLUSHING[architecture].format(run=run)}
        ret void
        }}
        {_DECLARATIONS[architecture]}
        attributes #0 = {{ noinline nounwind "min-legal-vector-width"="512" "prefer-vector-width"="512" }}"""


def _machine(processor: Processor) -> Any:
    target = find_target(processor.triple)
    return target.create_target_machine(processor.name, processor.features, opt=_OPTIMISATION, jit=True)


def object_code(graph: Graph, code: Code, style: Style, processor: Processor) -> bytes:
    """The graph is already folded and pruned, so it goes straight to LLVM's code generator."""
    source = _source(graph, code, style, processor.architecture)
    name = cache.entry_name(source, processor, _OPTIMISATION, llvmlite.__version__)
    if not (compiled := cache.load(name)):
        machine = _machine(processor)
        cache.store(name, compiled := machine.emit_object(parse(source, machine)))
    return compiled


def linked(compiled: bytes, processor: Processor) -> Any:
    """An engine that holds the machine code, for as long as it lives."""
    machine = _machine(processor)
    # This module is in LLVM's global context. The garbage collector could free one of its own before the engine.
    empty = llvm.parse_assembly("")
    empty.triple, empty.data_layout = machine.triple, str(machine.target_data)
    engine = llvm.create_mcjit_compiler(empty, machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(compiled))
    engine.finalize_object()
    return engine


class CpuKernel:
    def __init__(self, graph: Graph, style: Style | None = None) -> None:
        processor = this_processor()
        style = style or processor.style(graph)
        self.buffers, self.width = graph.buffers, lanes_at_once(graph, style)
        self.code = emitter_for(graph, style).written()
        self._engine = linked(object_code(graph, self.code, style, processor), processor)
        signature = ctypes.CFUNCTYPE(None, ctypes.c_int32, *[ctypes.c_void_p] * len(self.buffers))
        self._function = signature(self._engine.get_function_address("kernel"))

    def call(self, lanes: int, addresses: Sequence[int]) -> None:
        """Other Python threads run meanwhile."""
        assert lanes > 0 and lanes % self.width == 0
        self._function(lanes, *addresses)

    def memory(self) -> "CpuMemory":
        return CpuMemory(self)


class CpuMemory:
    """The buffers of one worker."""

    def __init__(self, kernel: CpuKernel) -> None:
        self._kernel = kernel
        self._places = {buffer.name: place for place, buffer in enumerate(kernel.buffers)}
        self._arrays: dict[str, NDArray[Any]] = {}
        self._addresses = [0] * len(kernel.buffers)
        if kernel.code.numbers:
            self.write("numbers", np.frombuffer(kernel.code.numbers, np.uint8))
            # The lanes take turns, so one lane's scratch memory serves all.
            scratch = np.zeros(kernel.code.scratch + CACHE_LINE, np.uint8)
            self._hold("scratch", scratch[-scratch.ctypes.data % CACHE_LINE :])

    def write(self, name: str, array: Any) -> None:
        self.reserve(name, np.size(array))
        self._arrays[name][:-PADDING] = np.ravel(array)

    def reserve(self, name: str, size: int) -> None:
        self._hold(name, np.empty(size + PADDING, self._kernel.buffers[self._places[name]].dtype))

    def read(self, name: str, size: int) -> NDArray[Any]:
        return self._arrays[name][:size]

    def launch(self, lanes: int) -> None:
        self._kernel.call(lanes, self._addresses)

    def _hold(self, name: str, array: NDArray[Any]) -> None:
        self._arrays[name], self._addresses[self._places[name]] = array, array.ctypes.data
