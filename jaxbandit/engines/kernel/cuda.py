"""Compiles a graph to PTX, and launches it through NVIDIA's driver, with a thread or a warp for each lane."""

import contextlib
import ctypes
import functools
import weakref
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import numpy as np
from numpy.typing import NDArray

from jaxbandit.engines.kernel.cpu import find_target, parse
from jaxbandit.engines.kernel.emitter import Code, buffer_parameters
from jaxbandit.engines.kernel.graph import Graph
from jaxbandit.engines.kernel.instructions import THREAD, Style
from jaxbandit.engines.kernel.loops.emitter import emitter_for
from jaxbandit.engines.kernel.loops.graph import LoopGraph
from jaxbandit.engines.kernel.loops.targets import WARP
from jaxbandit.engines.runtime import cache

BLOCK = 64
"""Threads in a block. Small blocks fill a multiprocessor's registers best."""
# The driver compiles PTX for its own card, and for any later one.
_ARCHITECTURES = (50, 60, 70, 80, 90)
# For all lanes together. It also keeps a position in the lanes' state within an int32.
_MOST_SCRATCH = 2**31

# As in cuda.h. Every function returns a status.
SIGNATURES: dict[str, list[Any]] = {
    "cuInit": [c_uint],
    "cuGetErrorName": [c_int, POINTER(c_char_p)],
    "cuDeviceGet": [POINTER(c_int), c_int],
    "cuDeviceGetAttribute": [POINTER(c_int), c_int, c_int],
    "cuDevicePrimaryCtxRetain": [POINTER(c_void_p), c_int],
    "cuCtxPushCurrent_v2": [c_void_p],
    "cuCtxPopCurrent_v2": [POINTER(c_void_p)],
    "cuModuleLoadData": [POINTER(c_void_p), c_char_p],
    "cuModuleUnload": [c_void_p],
    "cuModuleGetFunction": [POINTER(c_void_p), c_void_p, c_char_p],
    "cuOccupancyMaxActiveBlocksPerMultiprocessor": [POINTER(c_int), c_void_p, c_int, c_size_t],
    "cuMemAlloc_v2": [POINTER(c_uint64), c_size_t],
    "cuMemFree_v2": [c_uint64],
    "cuMemcpyHtoDAsync_v2": [c_uint64, c_void_p, c_size_t, c_void_p],
    "cuMemcpyDtoHAsync_v2": [c_void_p, c_uint64, c_size_t, c_void_p],
    "cuLaunchKernel": [c_void_p, *[c_uint] * 7, c_void_p, POINTER(c_void_p), POINTER(c_void_p)],
    "cuStreamSynchronize": [c_void_p],
}
_MULTIPROCESSOR_COUNT, _CAPABILITY_MAJOR = 16, 75
_STREAM_PER_THREAD, _OUT_OF_MEMORY = 2, 2


class LaunchError(RuntimeError):
    pass


def threads_in_lane(graph: Graph) -> int:
    return WARP if isinstance(graph, LoopGraph) else 1


def written(graph: Graph) -> Code:
    return emitter_for(graph, Style(0, is_warp=True) if threads_in_lane(graph) > 1 else THREAD).written()


def source(graph: Graph, code: Code) -> str:
    """`@kernel` is what each thread runs. Floats keep IEEE rounding, and float32 flushes subnormal numbers as the
    CPU's kernel does."""
    buffers, registers = buffer_parameters(graph), ("tid", "ntid", "ctaid", "nctaid")
    reads = "\n".join(f"%{name} = call i32 @llvm.nvvm.read.ptx.sreg.{name}.x()" for name in registers)
    declarations = "\n".join(f"declare i32 @llvm.nvvm.read.ptx.sreg.{name}.x()" for name in registers)
    threads, own_scratch, arguments = threads_in_lane(graph), "", buffers
    if isinstance(graph, LoopGraph):
        numbers, scratch = (f"%b{graph.buffers.index(each)}" for each in (graph.numbers, graph.scratch))
        own_scratch = f"""%size = load i64, ptr {numbers}
            %lane = zext i32 %first to i64
            %start = mul i64 %size, %lane
            %own = getelementptr i8, ptr {scratch}, i64 %start"""
        arguments = buffers.replace(f"ptr {scratch},", "ptr %own,")
    return f"""{code.source}
        define ptx_kernel void @kernel({buffers}) #0 {{
        {reads}
        %before = mul i32 %ctaid, {BLOCK}
        %thread = add i32 %before, %tid
        %first = udiv i32 %thread, {threads}
        %count = mul i32 %nctaid, {BLOCK // threads}
        %threads = mul i32 %nctaid, %ntid
        %recount = udiv i32 %threads, {threads}
        {own_scratch}
        call void @lanes(i32 %first, i32 %count, i32 %recount, {arguments})
        ret void
        }}
        {declarations}
        attributes #0 = {{ alwaysinline convergent nounwind "denormal-fp-math-f32"="preserve-sign,preserve-sign" }}"""


def ptx(graph: Graph, code: Code, capability: int = 90) -> str:
    text = source(graph, code)
    architecture = f"sm_{max((each for each in _ARCHITECTURES if each <= capability), default=50)}"
    name = cache.entry_name(text, architecture, llvmlite.__version__)
    if not (compiled := cache.load(name)):
        machine = find_target("nvptx64-nvidia-cuda").create_target_machine(architecture, "+ptx78", opt=2)
        module, tuning = parse(text, machine), llvm.create_pipeline_tuning_options(speed_level=1)
        tuning.loop_unrolling = tuning.loop_vectorization = tuning.slp_vectorization = False
        passes = llvm.create_pass_builder(machine, tuning)
        passes.getModulePassManager().run(module, passes)
        cache.store(name, compiled := machine.emit_assembly(module).encode())
    return compiled.decode()


@functools.cache
def _library() -> Any:
    try:
        library = ctypes.CDLL("libcuda.so.1")
        for name, arguments in SIGNATURES.items():
            getattr(library, name).argtypes = arguments
    except (OSError, AttributeError) as error:
        raise LaunchError(f"NVIDIA's driver did not load: {error}") from error
    return library


def _call(function: str, *arguments: Any) -> None:
    if status := getattr(_library(), function)(*arguments):
        _library().cuGetErrorName(status, byref(name := c_char_p()))
        problem = f"{function} gave {(name.value or b'error %d' % status).decode()}"
        raise MemoryError(problem) if status == _OUT_OF_MEMORY else LaunchError(problem)


class _Card:
    """A GPU, in the context that JAX uses too."""

    def __init__(self, ordinal: int) -> None:
        self._device, self._context = c_int(), c_void_p()
        _call("cuInit", 0)
        _call("cuDeviceGet", byref(self._device), ordinal)
        _call("cuDevicePrimaryCtxRetain", byref(self._context), self._device)

    def attribute(self, number: int) -> int:
        _call("cuDeviceGetAttribute", byref(value := c_int()), number, self._device)
        return value.value

    def call(self, function: str, *arguments: Any) -> None:
        """Leaves the thread's own context as it was."""
        _call("cuCtxPushCurrent_v2", self._context)
        try:
            _call(function, *arguments)
        finally:
            _library().cuCtxPopCurrent_v2(byref(c_void_p()))

    def run(self, function: str, *arguments: Any) -> None:
        """For a function that puts work on this thread's stream: waits until that is done."""
        self.call(function, *arguments)
        self.call("cuStreamSynchronize", _STREAM_PER_THREAD)

    def release_with(self, owner: object, function: str, handle: Any) -> None:
        def release() -> None:
            with contextlib.suppress(LaunchError):
                self.call(function, handle)

        # The driver frees everything when the process ends.
        weakref.finalize(owner, release).atexit = False


class GpuKernel:
    def __init__(self, graph: Graph, ordinal: int) -> None:
        self.buffers, self.card, self.function = graph.buffers, _Card(ordinal), c_void_p()
        self.width = BLOCK // threads_in_lane(graph)
        """The lanes in a block."""
        self.code = written(graph)
        text = ptx(graph, self.code, 10 * self.card.attribute(_CAPABILITY_MAJOR))
        self.card.call("cuModuleLoadData", byref(module := c_void_p()), text.encode())
        self.card.release_with(self, "cuModuleUnload", module)
        self.card.call("cuModuleGetFunction", byref(self.function), module, b"kernel")
        self.card.call("cuOccupancyMaxActiveBlocksPerMultiprocessor", byref(blocks := c_int()), self.function, BLOCK, 0)
        resident = max(1, blocks.value) * self.card.attribute(_MULTIPROCESSOR_COUNT)
        fitting = _MOST_SCRATCH // (self.width * max(1, self.code.scratch))
        self.most_lanes = self.width * max(1, min(resident, fitting))
        """How many the card runs at once."""

    def memory(self) -> "GpuMemory":
        return GpuMemory(self)


class _Allocation:
    def __init__(self, card: _Card, size: int) -> None:
        self.address, self.size = c_uint64(), size
        card.call("cuMemAlloc_v2", byref(self.address), size)
        card.release_with(self, "cuMemFree_v2", self.address)


class GpuMemory:
    """The buffers of one worker. Its copies and launches wait for no other thread's."""

    def __init__(self, kernel: GpuKernel) -> None:
        self._kernel, self._card = kernel, kernel.card
        self._dtypes = {buffer.name: buffer.dtype for buffer in kernel.buffers}
        self._held: dict[str, _Allocation] = {}
        if kernel.code.numbers:
            self.write("numbers", np.frombuffer(kernel.code.numbers, np.uint8))

    def write(self, name: str, array: Any) -> None:
        data = np.ascontiguousarray(array, self._dtypes[name])
        self.reserve(name, data.size)
        if data.size:
            address = self._held[name].address
            self._card.run("cuMemcpyHtoDAsync_v2", address, data.ctypes.data, data.nbytes, _STREAM_PER_THREAD)

    def reserve(self, name: str, size: int) -> None:
        needed = max(1, size) * self._dtypes[name].itemsize
        # Freeing waits for the whole card, so a buffer only grows, and by doubling.
        if name not in self._held or self._held[name].size < needed:
            self._held[name] = _Allocation(self._card, 1 << (needed - 1).bit_length())

    def read(self, name: str, size: int) -> NDArray[Any]:
        data, address = np.empty(size, self._dtypes[name]), self._held[name].address
        if size:
            self._card.run("cuMemcpyDtoHAsync_v2", data.ctypes.data, address, data.nbytes, _STREAM_PER_THREAD)
        return data

    def launch(self, lanes: int) -> None:
        assert lanes > 0 and lanes % self._kernel.width == 0
        if self._kernel.code.numbers:
            self.reserve("scratch", lanes * self._kernel.code.scratch)
        places = [ctypes.addressof(self._held[name].address) for name in self._dtypes]
        arguments = (c_void_p * len(places))(*places)
        shape = (lanes // self._kernel.width, 1, 1, BLOCK, 1, 1)
        self._card.run("cuLaunchKernel", self._kernel.function, *shape, 0, _STREAM_PER_THREAD, arguments, None)
