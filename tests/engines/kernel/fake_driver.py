"""NVIDIA's driver, played by the host. It runs the scalar function that the PTX is made from, a thread at a time."""

import ctypes
from types import SimpleNamespace

from jaxbandit.engines.kernel import cuda
from jaxbandit.engines.kernel.cpu import CpuKernel
from jaxbandit.engines.kernel.instructions import THREAD
from tests.engines.kernel.warps_on_host import WarpsOnHost

MULTIPROCESSORS, BLOCKS_EACH = 3, 2


def card(number=0):
    return SimpleNamespace(platform="gpu", id=number, local_hardware_id=number, device_kind="fake", memory_stats=dict)


class FakeDriver:
    """Each function is called through C with its declared types. `failures` maps a name to the status that it gives."""

    def __init__(self, monkeypatch):
        self.failures, self.allocations, self.launches, self.mistakes = {}, {}, [], []
        self.after_launch = lambda buffers: None
        self._kernels, self._made = [], {}
        library = SimpleNamespace(**{name: self._export(name, types) for name, types in cuda.SIGNATURES.items()})
        real_ptx = cuda.ptx

        def ptx(graph, code, capability):
            kernel = CpuKernel(graph, THREAD) if cuda.threads_in_lane(graph) == 1 else WarpsOnHost(graph)
            self._made[(text := real_ptx(graph, code, capability)).encode()] = kernel
            return text

        monkeypatch.setattr(cuda, "_library", lambda: library)
        monkeypatch.setattr(cuda, "ptx", ptx)

    def _export(self, name, types):
        def function(*arguments):
            try:
                return self.failures.get(name) or getattr(self, name, lambda *_: None)(*arguments) or 0
            except Exception as error:
                self.mistakes.append((name, error))
                return 1

        return ctypes.CFUNCTYPE(ctypes.c_int, *types)(function)

    def cuDeviceGetAttribute(self, value, attribute, device):
        value[0] = {16: MULTIPROCESSORS, 75: 9}[attribute]

    def cuModuleLoadData(self, module, text):
        self._kernels.append(self._made[text])
        module[0] = len(self._kernels)

    def cuModuleGetFunction(self, function, module, name):
        assert name == b"kernel"
        function[0] = module

    def cuOccupancyMaxActiveBlocksPerMultiprocessor(self, blocks, function, threads, shared):
        blocks[0] = BLOCKS_EACH

    def cuMemAlloc_v2(self, address, size):
        memory = ctypes.create_string_buffer(b"\xaa" * size, size)
        address[0] = ctypes.addressof(memory)
        self.allocations[address[0]] = memory

    def cuMemFree_v2(self, address):
        del self.allocations[address]

    def cuMemcpyHtoDAsync_v2(self, target, source, size, stream):
        assert size <= len(self.allocations[target])
        ctypes.memmove(target, source, size)

    def cuMemcpyDtoHAsync_v2(self, target, source, size, stream):
        assert size <= len(self.allocations[source])
        ctypes.memmove(target, source, size)

    def cuLaunchKernel(self, function, blocks, _y, _z, threads, _ty, _tz, shared, stream, arguments, extra):
        kernel = self._kernels[function - 1]
        addresses = [ctypes.c_uint64.from_address(arguments[place]).value for place in range(len(kernel.buffers))]
        buffers = {buffer.name: self.allocations[at] for buffer, at in zip(kernel.buffers, addresses, strict=True)}
        self.launches.append(blocks * threads)
        kernel.call(blocks * (kernel.width if kernel.code.numbers else threads), addresses)
        self.after_launch(buffers)
