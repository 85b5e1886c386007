"""Writes the loop of each sweep as LLVM, around its steps."""

from collections.abc import Callable, Sequence

from jaxbandit.engines.kernel.emitter import Emitter, in_memory
from jaxbandit.engines.kernel.graph import ACROSS, BOOL, I32, Graph, Value
from jaxbandit.engines.kernel.instructions import THREAD, Register, Style
from jaxbandit.engines.kernel.loops import targets
from jaxbandit.engines.kernel.loops.expressions import in_order
from jaxbandit.engines.kernel.loops.graph import ROW, Fold, LoopGraph
from jaxbandit.engines.kernel.loops.plan import Fused
from jaxbandit.engines.kernel.loops.regions import extents, payload
from jaxbandit.engines.kernel.loops.steps import StepEmitter
from jaxbandit.engines.kernel.loops.targets import WARP, Totals


def emitter_for(graph: Graph, style: Style) -> Emitter:
    return LoopEmitter(graph, style) if isinstance(graph, LoopGraph) else Emitter(graph, style)


class LoopEmitter(StepEmitter):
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
            return self._elements(
                fused, partials, lambda: code.operation("lt", BOOL, [across, code.spread(length.name, I32)])
            )
        # A thread past the end does nothing, and passes its totals on as one that had worked would.
        skipped = [total.name for shares in partials for totals in (*shares[1:], shares[0]) for total in totals]
        is_valid = code.operation("lt", BOOL, [across, length]).name
        return self._if(is_valid, lambda: self._elements(fused, partials, lambda: None), skipped, types)

    def _elements(self, fused: Fused, partials: list[list[Totals]], in_range: Callable[[], Register | None]) -> Totals:
        code = self.code
        for value, slot in fused.loaded.items():
            self._registers[value] = self._loaded(self._run_address(None, slot, None, value.dtype), value.dtype)
        self._saved = fused.saved
        self._steps(fused.steps, in_range())
        self._saved = {}
        code.style = self._sweep_style
        totals, valid = [], in_range()
        for sweep, (oldest, *others) in zip([s for s in fused.sweeps if s.op == "reduce"], partials, strict=True):
            fold = sweep.data.target
            new = self._folded(fold, fold.step, oldest, [self._read(each, sweep) for each in payload(sweep)])
            if valid:
                pairs = zip(new, oldest, strict=True)
                new = [code.operation("select", old.dtype, [valid, each, old]) for each, old in pairs]
            # The partial totals take turns.
            totals += [total for share in (*others, new) for total in share]
        # All are read before any is written, since a mask may come from the memory that they overwrite.
        writes = {sweep: self._read(payload(sweep)[-1], sweep) for sweep in fused.sweeps if sweep.op != "reduce"}
        for sweep, element in writes.items():
            self._write_element(sweep, element, valid)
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
    return [
        [[next(remaining) for _ in like] for _ in range(count)] for like, count in zip(neutral, shares, strict=True)
    ]


def _can_overlap(fused: Fused, width: int) -> bool:
    """Whether the last vector may end with the array, and so visit some elements twice. It then needs no mask."""
    length = extents(fused.sweeps[0])[-1]
    if length.op != "constant" or length.data < width:
        return False
    return all(
        sweep.op == "fill" or (sweep.op == "reduce" and sweep.data.target.ignores_repeats) for sweep in fused.sweeps
    )
