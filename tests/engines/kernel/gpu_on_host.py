"""The very function that a GPU's threads run, compiled for the host, with its barriers and shuffles played in C."""

import ctypes
import functools
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import llvmlite.binding as llvm

from jaxbandit.engines.kernel import cpu, ptx

IS_POSSIBLE = sys.platform == "linux" and shutil.which("cc")


@functools.cache
def _library():
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "warps.so"))
        subprocess.run(["cc", "-O1", "-shared", "-fPIC", "-o", path, Path(__file__).with_suffix(".c")], check=True)
        llvm.load_library_permanently(path)
        return ctypes.CDLL(path)


class GpuOnHost:
    """Takes the place of a `CpuKernel`."""

    def __init__(self, graph, divides_inline=True):
        self.buffers, self.code = graph.buffers, ptx.written(graph)
        self.width = ptx.BLOCK // ptx.threads_in_lane(graph)
        self._launch, processor = _library().launch, cpu.this_processor()
        source = ptx.source(graph, self.code, divides_inline).replace("ptx_kernel", "")
        source = re.sub(r"@llvm\.nvvm\.([\w.]+)", lambda name: "@host_" + name[1].replace(".", "_"), source)
        places = range(len(self.buffers))
        loads = "\n".join(
            f"%at{n} = getelementptr ptr, ptr %all, i32 {n}\n%b{n} = load ptr, ptr %at{n}" for n in places
        )
        run = f"{loads}\ncall void @kernel({', '.join(f'ptr %b{n}' for n in places)})"
        flushed = cpu._FLUSHING[processor.architecture].format(run=run)
        source += (
            f"\ndefine void @thread(ptr %all) {{ {flushed}\nret void }}\n{cpu._DECLARATIONS[processor.architecture]}"
        )
        machine = cpu._machine(processor)
        self._engine = cpu.linked(machine.emit_object(cpu.parse(source, machine)), processor)

    def call(self, lanes, addresses):
        thread = ctypes.c_void_p(self._engine.get_function_address("thread"))
        buffers = (ctypes.c_void_p * len(addresses))(*addresses)
        assert not self._launch(thread, buffers, lanes // self.width, ptx.BLOCK), "a warp's threads parted"

    def memory(self):
        return _Memory(self)


class _Memory(cpu.CpuMemory):
    def launch(self, lanes):
        if self._kernel.code.numbers:
            self.reserve("scratch", lanes * self._kernel.code.scratch)
        super().launch(lanes)
