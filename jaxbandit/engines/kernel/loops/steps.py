"""Writes a plan's steps as LLVM. Values that are fixed during a sweep are scalars, and the others vectors."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jaxbandit.engines.kernel.emitter import Code, Emitter, in_memory
from jaxbandit.engines.kernel.graph import ACROSS, BOOL, COMPARISONS, FIXED, I32, I64, Buffer, Scope, Value
from jaxbandit.engines.kernel.instructions import THREAD, Register, Style, scalar_type
from jaxbandit.engines.kernel.loops import targets
from jaxbandit.engines.kernel.loops.data import Data
from jaxbandit.engines.kernel.loops.graph import LoopGraph
from jaxbandit.engines.kernel.loops.plan import Branch, Fused, Step, plan
from jaxbandit.engines.kernel.loops.regions import Survey
from jaxbandit.engines.kernel.loops.targets import Totals

# Constants up to this size stay in the code. They are too small to depend on the length of a long array.
_LARGEST_IN_CODE = 8
_MASKS = (*COMPARISONS, "and", "or", "xor", "read_run")


class StepEmitter(Emitter, ABC):
    graph: LoopGraph

    def __init__(self, graph: LoopGraph, style: Style) -> None:
        super().__init__(graph, THREAD)
        self._style = style
        self._sweep_style = THREAD
        self._survey = Survey(graph, self._facts)
        self._saved: dict[Value, Value] = {}
        self._masks: dict[Value, str] = {}
        """Those that can be worked out again, and the block that each was made in."""
        self._first = ""
        """The register with the position of a sweep's first lane."""
        self._data = Data()

    def written(self) -> Code:
        source = super().written().source
        return Code(source, self._data.numbers(), self._data.scratch)

    def scope(self, scope: Scope, active: Register | None) -> None:
        style, owner = self.code.style, self._facts.owners.get(scope)
        in_sweep = owner is not None and owner.varies != FIXED
        self._steps(plan(self.graph, self._survey, self._survey.body(scope), in_sweep), active)
        self.code.style = style

    @abstractmethod
    def _sweep(self, fused: Fused) -> None: ...

    def _steps(self, steps: Sequence[Step], active: Register | None) -> None:
        for step in steps:
            if isinstance(step, Branch):
                self._branch(step, active)
            elif isinstance(step, Fused):
                self._sweep(step)
            else:
                self.code.style = self._style_of(step.data.state[0] if step.op == "loop" else step)
                self._step(step, active)
                if step.varies == ACROSS and step.dtype == BOOL and step.op in _MASKS:
                    self._masks[step] = self._block
                if step in self._saved:
                    self._save(step)

    def _style_of(self, value: Value) -> Style:
        return self._sweep_style if value.varies == ACROSS else THREAD

    def _type_of(self, value: Value) -> str:
        return self.code.type(value.dtype, self._style_of(value))

    def _diverges(self, loop: Value) -> bool:
        return bool(self._style_of(loop.data.state[0]).width)

    def _operand(self, value: Value, reader: Value) -> Register:
        return self._read_in(self._style_of(reader), value, reader)

    def _read_in(self, style: Style, value: Value, reader: Value | None = None) -> Register:
        current, self.code.style = self.code.style, style
        register = self._read(value, reader)
        self.code.style = current
        return register

    def _read(self, value: Value, reader: Value | None = None) -> Register:
        """In the current style."""
        if value.op == "constant" and _stays_in_code(value, reader):
            return self.code.constant(value.data, value.dtype)
        if value.op == "constant":
            # Whole numbers are often equal by chance, which must not change the code.
            return self._number(value if value.is_float else (value, reader), value.data)
        if value.op == "slot":
            return self._number(value, np.int64(self._data.slot(value)))
        if value in self._masks and self._masks[value] != self._block and self.code.style.width:
            return self._again(value)
        register = self._registers[value]
        return register if value.varies == ACROSS else self.code.spread(register.name, register.dtype)

    def _again(self, mask: Value) -> Register:
        """A mask that crosses from one block to another is packed into bytes, which costs more than comparing again."""
        if mask.op == "read_run":
            return self._on_read_run(mask, None)
        return self.code.operation(mask.op, BOOL, [self._read(arg, mask) for arg in mask.args])

    def _entry(self, place: int, dtype: np.dtype) -> str:
        address = self.code.add(f"getelementptr i8, ptr {self._buffers[self.graph.numbers]}, i32 {place}")
        return self.code.add(f"load {scalar_type(dtype)}, ptr {address}, !invariant.load !{{}}")

    def _number(self, name: object, number: Any) -> Register:
        # A GPU's compiler would keep every number that it has read in a register of its own.
        if self._style.is_warp:
            return self.code.constant(number, number.dtype)
        return self.code.spread(self._entry(self._data.number(name, number), number.dtype), number.dtype)

    def _element_address(self, buffer: Buffer | None, start: Value, position: str, dtype: np.dtype) -> str:
        """`position` has its type, and may be a vector. With no buffer, `start` is a place in scratch memory."""
        if buffer is None:
            base = f"getelementptr i8, ptr {self._buffers[self.graph.scratch]}, i64 {self._read_in(THREAD, start).name}"
            base = self.code.add(base)
        elif buffer.content:
            start_of_table = self._entry(self._data.table(buffer.content), I64)
            base = self.code.add(f"getelementptr i8, ptr {self._buffers[self.graph.numbers]}, i64 {start_of_table}")
        else:
            base = self._buffers[buffer]
        return self.code.add(f"getelementptr {scalar_type(in_memory(dtype))}, ptr {base}, {position}")

    def _run_address(self, buffer: Buffer | None, start: Value, first: Value | None, dtype: np.dtype) -> str:
        """Of the element in a sweep's first lane, in a run that begins at `first`."""
        position = self._first
        if first is not None:
            position = self.code.add(f"add nsw i32 {self._read_in(THREAD, first).name}, {position}")
        return self._element_address(buffer, start, f"i32 {position}", dtype)

    def _on_read(self, read: Value, active: Register | None) -> Register:
        code, position = self.code, self._read(read.args[1], read)
        if active and code.style.width:
            position = code.operation("select", I32, [active, position, code.constant(0, I32)])
        address = self._element_address(read.data, read.args[0], code.typed(position), read.dtype)
        return self._gathered(address, read.dtype) if code.style.width else self._loaded(address, read.dtype)

    def _on_read_run(self, read: Value, active: Register | None) -> Register:
        return self._loaded(self._run_address(read.data, read.args[0], read.args[1], read.dtype), read.dtype)

    def _on_poke(self, poke: Value, active: Register | None) -> Register:
        state, position, value = poke.args
        self._synchronise()
        address = self._element_address(None, state, self.code.typed(self._read(position, poke)), value.dtype)
        self._write(self._read(value, poke), address)
        self._synchronise()
        return self._read(state)

    def _on_lane(self, lane: Value, active: Register | None) -> Register:
        return Register("%first", I32)

    def _on_lanes(self, lanes: Value, active: Register | None) -> Register:
        return Register("%count", I32)

    def _on_total(self, total: Value, active: Register | None) -> Register:
        return self._on_result(total, active)

    def _on_ticket(self, ticket: Value, active: Register | None) -> Register:
        """One thread takes it for its warp."""
        if not self._style.is_warp:
            return super()._on_ticket(ticket, active)
        code = self.code
        is_first = code.operation("eq", BOOL, [targets.thread_in_warp(code), code.constant(0, I32)])
        [taken] = self._if(is_first.name, lambda: [Emitter._on_ticket(self, ticket, None)], ["0"], ["i32"])
        return targets.from_first_thread(code, taken)

    def _save(self, value: Value) -> None:
        self.code.style = self._sweep_style
        self._write(self._read(value), self._run_address(None, self._saved[value], None, value.dtype))

    def _synchronise(self) -> None:
        if self._style.is_warp:
            targets.synchronise(self.code)

    def _if(self, condition: str, body: Callable[[], Totals], otherwise: Sequence[str], types: Sequence[str]) -> Totals:
        before, (inside, after) = self._block, self._blocks("then", "after")
        self._fork(condition, inside, after)
        self._enter(inside)
        results, last = body(), self._block
        self._jump(after)
        self._enter(after)
        return [
            Register(self.code.add(f"phi {kind} [{other}, %{before}], [{result.name}, %{last}]"), result.dtype)
            for result, other, kind in zip(results, otherwise, types, strict=True)
        ]

    def _branch(self, branch: Branch, active: Register | None) -> None:
        code, (condition, outcome) = self.code, branch.guard
        code.style = self._style_of(condition)
        mask = self._read(condition)
        if not outcome:
            mask = code.operation("xor", BOOL, [mask, code.constant(True, BOOL)])
        if code.style.width:
            mask = active = self._among(active, mask)
        read = [value for value in branch.results if value.op not in ("loop", "reduce")]

        def body() -> Totals:
            self._steps(branch.steps, active)
            return [self._registers[value] for value in read]

        found = self._if(code.any(mask), body, ["zeroinitializer"] * len(read), [*map(self._type_of, read)])
        self._registers.update(zip(read, found, strict=True))
        for value in read:
            self._masks.pop(value, None)


def _stays_in_code(constant: Value, reader: Value | None) -> bool:
    if constant.dtype == BOOL or (reader is not None and reader.op in ("shl", "shr") and reader.args[1] is constant):
        return True
    number = constant.data
    return number in (0, 1, np.inf, -np.inf) if constant.is_float else abs(int(number)) <= _LARGEST_IN_CODE
