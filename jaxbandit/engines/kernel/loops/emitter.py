"""Writes a graph with sweeps as LLVM. Values that are fixed during a sweep are scalars, and the others vectors."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jaxbandit.engines.kernel.emitter import Code, Emitter, in_memory
from jaxbandit.engines.kernel.graph import ACROSS, BOOL, COMPARISONS, FIXED, I32, I64, Buffer, Graph, Scope, Value
from jaxbandit.engines.kernel.instructions import THREAD, Register, Style, scalar_type
from jaxbandit.engines.kernel.loops import targets
from jaxbandit.engines.kernel.loops.data import Data
from jaxbandit.engines.kernel.loops.expressions import in_order
from jaxbandit.engines.kernel.loops.graph import ROW, Fold, LoopGraph
from jaxbandit.engines.kernel.loops.plan import Branch, Fused, Step, plan
from jaxbandit.engines.kernel.loops.regions import Survey, extents, payload
from jaxbandit.engines.kernel.loops.targets import WARP, Totals

# Constants up to this size stay in the code. They are too small to depend on the length of a long array.
_LARGEST_IN_CODE = 8
_MASKS = (*COMPARISONS, "and", "or", "xor", "read_run")


def emitter_for(graph: Graph, style: Style) -> Emitter:
    return LoopEmitter(graph, style) if isinstance(graph, LoopGraph) else Emitter(graph, style)


class LoopEmitter(Emitter):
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
        style = self.code.style
        self.code.style = self._style_of(reader)
        register = self._read(value, reader)
        self.code.style = style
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

    def _scalar(self, value: Value, reader: Value | None = None) -> Register:
        style, self.code.style = self.code.style, THREAD
        register = self._read(value, reader)
        self.code.style = style
        return register

    def _entry(self, place: int, dtype: np.dtype) -> str:
        address = self.code.add(f"getelementptr i8, ptr {self._buffers[self.graph.numbers]}, i32 {place}")
        return self.code.add(f"load {scalar_type(dtype)}, ptr {address}, !invariant.load !{{}}")

    def _number(self, name: object, number: Any) -> Register:
        return self.code.spread(self._entry(self._data.number(name, number), number.dtype), number.dtype)

    def _element_address(self, buffer: Buffer | None, start: Value, position: str, dtype: np.dtype) -> str:
        """`position` has its type, and may be a vector. With no buffer, `start` is a place in scratch memory."""
        if buffer is None:
            base = f"getelementptr i8, ptr {self._buffers[self.graph.scratch]}, i64 {self._scalar(start).name}"
            base = self.code.add(base)
        elif buffer.content:
            start_of_table = self._entry(self._data.table(buffer.content), I64)
            base = self.code.add(f"getelementptr i8, ptr {self._buffers[self.graph.numbers]}, i64 {start_of_table}")
        else:
            base = self._buffers[buffer]
        return self.code.add(f"getelementptr {scalar_type(in_memory(dtype))}, ptr {base}, {position}")

    def _run_address(self, buffer: Buffer | None, start: Value, first: Value | None, dtype: np.dtype) -> str:
        """Of the element in a sweep's first lane, in a run that begins at `first`."""
        position = self.code.add(f"add nsw i32 {self._scalar(first).name}, {self._first}") if first is not None else self._first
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

    def _sweep(self, fused: Fused) -> None:
        """One loop, in which the last index runs fastest. Its state is the indices, and the reductions' totals."""
        code, first = self.code, fused.sweeps[0]
        reductions = [sweep for sweep in fused.sweeps if sweep.op == "reduce"]
        # What goes out of the kernel is scattered, so a vector would write it an element at a time.
        style = self._sweep_style = THREAD if first.op == "export" else Style(*self._style[:2])
        stride = WARP if self._style.is_warp else max(1, style.width)
        code.style = THREAD
        self._synchronise()
        limits = [self._read(extent, first) for extent in extents(first)]
        counters = [code.constant(0, I32) for _ in limits]
        code.style = style
        shares = [1 if sweep.data.target.is_exact else WARP // stride for sweep in reductions]
        neutral = [[self._read(each, sweep) for each in sweep.data.target.neutral] for sweep in reductions]
        starts = [each for totals, count in zip(neutral, shares, strict=True) for each in totals * count]
        types = ["i32"] * len(counters) + [code.type(each.dtype) for each in starts]
        state = [Register(code.fresh(), each.dtype) for each in (*counters, *starts)]

        before, (head, inside, after) = self._block, self._blocks("head", "sweep", "after")
        self._jump(head)
        self._enter(head)
        phis = len(code.lines)
        self._fork(code.add(f"icmp slt i32 {state[0].name}, {limits[0].name}"), inside, after)
        self._enter(inside)
        indices, totals = state[: len(counters)], state[len(counters) :]
        totals = self._visit(fused, indices, limits[-1], _grouped(totals, neutral, shares), types[len(counters) :])
        updates = [*self._following(indices, limits, stride, max(shares, default=1) > 1), *totals]
        code.lines[phis:phis] = [
            f"{now.name} = phi {kind} [{start.name}, %{before}], [{new.name}, %{self._block}]"
            for now, kind, start, new in zip(state, types, [*counters, *starts], updates, strict=True)
        ]
        self._jump(head)
        self._enter(after)

        for sweep, partials in zip(reductions, _grouped(state[len(counters) :], neutral, shares), strict=True):
            self._results[sweep] = dict(enumerate(self._merged(sweep.data.target, partials)))
        code.style = THREAD
        self._registers.update({each: self._read(payload(each)[0]) for each in fused.sweeps if each.op != "reduce"})
        self._synchronise()

    def _following(self, indices: Totals, limits: Totals, stride: int, keeps_shares: bool) -> Totals:
        """The indices of the next vector. Partial sums stay with their elements if each row fills all of them."""
        code, following, step = self.code, [], str(stride)
        for axis in reversed(range(len(indices))):
            moved = code.add(f"add nsw i32 {indices[axis].name}, {step}")
            if axis:
                is_row = keeps_shares and axis == len(indices) - 1
                reached = code.add(f"and i32 {moved}, {-WARP}") if is_row else moved
                wraps = code.add(f"icmp sge i32 {reached}, {limits[axis].name}")
                moved = code.add(f"select i1 {wraps}, i32 0, i32 {moved}")
                step = code.add(f"zext i1 {wraps} to i32")
            following.append(Register(moved, I32))
        return following[::-1]

    def _visit(
        self, fused: Fused, indices: Totals, length: Register, partials: list[list[Totals]], types: Sequence[str]
    ) -> Totals:
        """One vector's work, or one thread's. It gives the new totals."""
        code, across = self.code, indices[-1]
        self._masks = {}
        overlaps = bool(code.style.width) and _can_overlap(fused, code.style.width)
        if overlaps:
            last = code.add(f"add i32 {length.name}, {-code.style.width}")
            across = Register(code.call("smin.i32", "i32", f"i32 {across.name}", f"i32 {last}"), I32)
        if self._style.is_warp:
            across = code.operation("add", I32, [across, targets.thread_in_warp(code)])
        self._first = across.name
        if code.style.width:
            lanes = Register("<" + ", ".join(f"i32 {lane}" for lane in range(code.style.width)) + ">", I32)
            across = code.operation("add", I32, [code.spread(across.name, I32), lanes])
        self._registers.update(zip(fused.sweeps[0].data.indices, [*indices[:-1], across], strict=True))
        if overlaps:
            return self._elements(fused, partials, lambda: None)
        if code.style.width:
            return self._elements(fused, partials, lambda: code.operation("lt", BOOL, [across, code.spread(length.name, I32)]))
        # A thread past the end does nothing, and passes its totals on as one that had worked would.
        skipped = [total.name for shares in partials for totals in (*shares[1:], shares[0]) for total in totals]
        is_valid = code.operation("lt", BOOL, [across, length]).name
        return self._if(is_valid, lambda: self._elements(fused, partials, lambda: None), skipped, types)

    def _elements(self, fused: Fused, partials: list[list[Totals]], in_range: Callable[[], Register | None]) -> Totals:
        code = self.code
        for value, slot in fused.loaded.items():
            loaded = self._loaded(self._run_address(None, slot, None, value.dtype), value.dtype)
            self._registers[value] = loaded
        self._saved = fused.saved
        self._steps(fused.steps, in_range())
        self._saved = {}
        code.style = self._sweep_style
        totals, valid = [], in_range()
        for sweep, (oldest, *others) in zip([s for s in fused.sweeps if s.op == "reduce"], partials, strict=True):
            fold = sweep.data.target
            new = self._folded(fold, fold.step, oldest, [self._read(each, sweep) for each in payload(sweep)])
            if valid:
                new = [code.operation("select", old.dtype, [valid, each, old]) for each, old in zip(new, oldest)]  # noqa: B905
            totals += [total for share in (*others, new) for total in share]
        # All are read before any is written, since a mask may come from the memory that they overwrite.
        writes = {sweep: self._read(payload(sweep)[-1], sweep) for sweep in fused.sweeps if sweep.op != "reduce"}
        for sweep, value in writes.items():
            self._write_element(sweep, value, valid)
        return totals

    def _write_element(self, sweep: Value, value: Register, valid: Register | None) -> None:
        code, (start, position, element) = self.code, payload(sweep)
        if sweep.op == "export":
            place = code.typed(self._read(position, sweep))
            self._write(value, self._element_address(sweep.data.target, start, place, element.dtype))
        elif position.varies == ACROSS and code.style.width:
            addresses = self._element_address(None, start, code.typed(self._read(position)), element.dtype)
            self._scatter(value, addresses, valid)
        elif position.varies == ACROSS:
            self._write(value, self._element_address(None, start, code.typed(self._read(position)), element.dtype))
        else:
            address = self._run_address(None, start, position, element.dtype)
            # Past the end of a vector there is padding, but past the end of a row lies the next.
            if valid and (len(sweep.data.indices) > 1 or sweep.data.target == ROW):
                value = code.operation("select", value.dtype, [valid, value, self._loaded(address, value.dtype)])
            self._write(value, address)

    def _scatter(self, value: Register, addresses: str, valid: Register | None) -> None:
        code, value = self.code, self.code.cast(value, in_memory(value.dtype))
        name = f"@llvm.masked.scatter.{code.suffix(value.dtype)}.v{code.style.width}p0"
        pointers, mask = code.vector("ptr"), code.typed(valid or code.constant(True, BOOL))
        code.declarations[f"declare void {name}({code.type(value.dtype)}, {pointers}, i32, {code.type(BOOL)})"] = None
        code.lines.append(f"call void {name}({code.typed(value)}, {pointers} {addresses}, i32 1, {mask})")

    def _folded(self, fold: Fold, results: list[Value], left: Totals, right: Totals) -> Totals:
        known = dict(zip([*fold.left, *fold.right], [*left, *right], strict=True))
        for value in in_order(results, lambda value: value.args):
            if value.op == "constant":
                known[value] = self.code.constant(value.data, value.dtype)
            elif value not in known:
                known[value] = self.code.operation(value.op, value.dtype, [known[arg] for arg in value.args])
        return [known[result] for result in results]

    def _merged(self, fold: Fold, partials: list[Totals]) -> Totals:
        def merge(left: Totals, right: Totals) -> Totals:
            return self._folded(fold, fold.merge, left, right)

        self.code.style = self._sweep_style
        if self._style.is_warp:
            return targets.merged_in_warp(self.code, partials[0], merge)
        return targets.merged_in_vectors(self.code, partials, merge)


def _grouped(registers: Totals, neutral: list[Totals], shares: list[int]) -> list[list[Totals]]:
    """For each reduction, its partial totals."""
    remaining = iter(registers)
    return [[[next(remaining) for _ in like] for _ in range(count)] for like, count in zip(neutral, shares, strict=True)]


def _can_overlap(fused: Fused, width: int) -> bool:
    """Whether the last vector may end with the array, and so visit some elements twice. It then needs no mask."""
    length = extents(fused.sweeps[0])[-1]
    if length.op != "constant" or length.data < width:
        return False
    return all(sweep.op == "fill" or (sweep.op == "reduce" and sweep.data.target.ignores_repeats) for sweep in fused.sweeps)


def _stays_in_code(constant: Value, reader: Value | None) -> bool:
    if constant.dtype == BOOL or (reader is not None and reader.op in ("shl", "shr") and reader.args[1] is constant):
        return True
    number = constant.data
    return number in (0, 1, np.inf, -np.inf) if constant.is_float else abs(int(number)) <= _LARGEST_IN_CODE
