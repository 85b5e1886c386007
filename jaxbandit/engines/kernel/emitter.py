"""Writes a graph as one LLVM function, `@lanes`, for a vector of lanes or for one thread.

Its arguments are the number of its first lane, the number of lanes in the launch twice, and the address of each buffer.
The second count is for the last stores. A compiler that knows it to equal the first keeps every address in a register
from the first loads until then.
"""

from typing import NamedTuple

import numpy as np

from jaxbandit.engines.kernel.graph import BOOL, I32, STATEMENTS, Buffer, Graph, Scope, Value
from jaxbandit.engines.kernel.instructions import Instructions, Register, Style, scalar_type
from jaxbandit.engines.kernel.liveness import Liveness
from jaxbandit.engines.kernel.schedule import scheduled

# A branch this short costs less to run than to mispredict.
_SHORTEST_BRANCH = 24


def buffer_parameters(graph: Graph) -> str:
    """The threads of a warp write to each other's scratch memory."""
    kinds = ("ptr" if buffer.name == "scratch" else "ptr noalias" for buffer in graph.buffers)
    return ", ".join(f"{kind} %b{number}" for number, kind in enumerate(kinds))


class Code(NamedTuple):
    source: str
    """The function, with its tables and declarations. The caller defines its attributes, `#0`."""
    numbers: bytes = b""
    """What a graph with sweeps needs in the buffer of that name. It starts with `scratch`, as an int64."""
    scratch: int = 0
    """The bytes that each lane needs in the buffer of that name."""


def in_memory(dtype: np.dtype) -> np.dtype:
    return np.dtype("u1") if dtype == BOOL else dtype


class Emitter:
    """`active` is the mask of the lanes that really run a scope, or None if all do. The others compute nonsense."""

    def __init__(self, graph: Graph, style: Style) -> None:
        self.graph = graph
        self.code = Instructions(style)
        self._facts = Liveness(graph)
        self._buffers = {buffer: f"%b{number}" for number, buffer in enumerate(graph.buffers)}
        self._registers: dict[Value, Register] = {}
        self._results: dict[Value, dict[int, Register]] = {}
        self._block = "entry"

    def written(self) -> Code:
        self.scope(self.graph.root, None)
        parameters = f"i32 %first, i32 %count, i32 %recount, {buffer_parameters(self.graph)}"
        head = f"define internal void @lanes({parameters}) #0 {{"
        return Code("\n".join([head, "entry:", *self.code.lines, "ret void", "}", *self.code.declarations, ""]))

    def scope(self, scope: Scope, active: Register | None) -> None:
        steps = [value for value in scope.steps if value in self._facts.live]
        # A GPU hides waiting behind other threads, and has no registers to spare.
        for value in scheduled(steps) if self.code.style.width else steps:
            self._step(value, active)

    def _step(self, value: Value, active: Register | None) -> None:
        if special := getattr(self, f"_on_{value.op}", None):
            self._registers[value] = special(value, active)
        else:
            operands = [self._read(arg, value) for arg in value.args]
            self._registers[value] = self.code.operation(value.op, value.dtype, operands)

    def _type_of(self, value: Value) -> str:
        return self.code.type(value.dtype)

    def _diverges(self, loop: Value) -> bool:
        return bool(self.code.style.width) and loop.data.state[0] in self._facts.varying

    def _operand(self, value: Value, reader: Value) -> Register:
        """In the form that `reader` has."""
        return self._read(value)

    def _read(self, value: Value, reader: Value | None = None) -> Register:
        if value not in self._registers:
            self._registers[value] = self.code.constant(value.data, value.dtype)
        return self._registers[value]

    def _among(self, active: Register | None, mask: Register) -> Register:
        return mask if active is None or not self.code.style.width else self.code.operation("and", BOOL, [mask, active])

    def _enter(self, block: str) -> None:
        self.code.lines.append(f"{block}:")
        self._block = block

    def _jump(self, block: str) -> None:
        self.code.lines.append(f"br label %{block}")

    def _fork(self, condition: str, yes: str, no: str) -> None:
        self.code.lines.append(f"br i1 {condition}, label %{yes}, label %{no}")

    def _blocks(self, *roles: str) -> list[str]:
        return [self.code.fresh(role) for role in roles]

    def _on_loop(self, loop: Value, active: Register | None) -> None:
        """Runs until no lane goes on. A lane that is done keeps the results that are read afterwards."""
        code, (body, states, updates) = self.code, loop.data
        places = [place for place, state in enumerate(states) if state in self._facts.live]
        diverges = self._diverges(loop)
        starts = {place: self._operand(loop.args[place], states[place]) for place in places}
        if diverges:
            starts[0] = self._among(active, starts[0])
        now = {place: Register(code.fresh(), states[place].dtype) for place in places}
        self._registers.update({states[place]: now[place] for place in places})

        before, (head, inside, after) = self._block, self._blocks("head", "body", "after")
        self._jump(head)
        self._enter(head)
        phis = len(code.lines)
        self._fork(code.any(now[0]), inside, after)
        self._enter(inside)
        self.scope(body, now[0] if diverges else active)
        new = {place: self._operand(updates[place], states[place]) for place in places}
        if diverges:
            new[0] = self._among(now[0], new[0])
            for place in self._facts.results_read[loop]:
                new[place] = code.operation("select", now[place].dtype, [now[0], new[place], now[place]])
        code.lines[phis:phis] = [
            f"{one.name} = phi {self._type_of(states[at])} "
            f"[{starts[at].name}, %{before}], [{new[at].name}, %{self._block}]"
            for at, one in now.items()
        ]
        self._jump(head)
        self._enter(after)
        self._results[loop] = now

    def _on_branch(self, branch: Value, active: Register | None) -> None:
        code, (body, results) = self.code, branch.data
        work = [value.op for value in body.steps if value in self._facts.live and value.op != "copy"]
        skippable = len(work) >= _SHORTEST_BRANCH or any(op in STATEMENTS for op in work)
        if skippable:
            active = self._among(active, self._read(branch.args[0]))
            before, (inside, after) = self._block, self._blocks("then", "after")
            self._fork(code.any(active), inside, after)
            self._enter(inside)
        self.scope(body, active)
        found = self._results[branch] = {at: self._read(results[at]) for at in self._facts.results_read[branch]}
        if skippable:
            last = self._block
            self._jump(after)
            self._enter(after)
            for at, (name, dtype) in found.items():
                phi = f"phi {code.type(dtype)} [zeroinitializer, %{before}], [{name}, %{last}]"
                found[at] = Register(code.add(phi), dtype)

    def _on_result(self, result: Value, active: Register | None) -> Register:
        return self._results[result.args[0]][result.data]

    def _address(self, buffer: Buffer, index: str) -> str:
        """`index` has its type, and may be a vector."""
        if buffer not in self._buffers:
            assert buffer.content
            name = self._buffers[buffer] = self.code.fresh("@table")
            content = "".join(f"\\{byte:02X}" for byte in buffer.content)
            table = f'{name} = private constant [{len(buffer.content)} x i8] c"{content}", align 8'
            self.code.declarations[table] = None
        element = scalar_type(in_memory(buffer.dtype))
        return self.code.add(f"getelementptr {element}, ptr {self._buffers[buffer]}, {index}")

    def _own_address(self, count: str, buffer: Buffer, row: int) -> str:
        start = self.code.add(f"mul i32 {count}, {row}")
        return self._address(buffer, "i32 " + self.code.add(f"add i32 %first, {start}"))

    def _scalar_at(self, buffer: Buffer, index: str) -> Register:
        stored, address = in_memory(buffer.dtype), self._address(buffer, index)
        scalar = self.code.add(f"load {scalar_type(stored)}, ptr {address}")
        return self.code.cast(self.code.spread(scalar, stored), buffer.dtype)

    def _on_load(self, load: Value, active: Register | None) -> Register:
        return self._scalar_at(load.data[0], f"i32 {load.data[1]}")

    def _on_gather(self, gather: Value, active: Register | None) -> Register:
        index = self.code.typed(self._read(gather.args[0]))
        if not self.code.style.width:
            return self._scalar_at(gather.data, index)
        return self._gathered(self._address(gather.data, index), gather.dtype)

    def _gathered(self, addresses: str, dtype: np.dtype) -> Register:
        code, stored = self.code, in_memory(dtype)
        loaded = code.call(
            f"masked.gather.{code.suffix(stored)}.v{self.code.style.width}p0",
            code.type(stored),
            f"{code.vector('ptr')} {addresses}",
            f"i32 {stored.itemsize}",
            code.typed(code.constant(True, BOOL)),
            f"{code.type(stored)} poison",
        )
        return code.cast(Register(loaded, stored), dtype)

    def _on_load_own(self, load: Value, active: Register | None) -> Register:
        return self._loaded(self._own_address("%count", *load.data), load.dtype)

    def _on_store_own(self, store: Value, active: Register | None) -> None:
        self._write(self._read(store.args[0]), self._own_address("%recount", *store.data))

    def _loaded(self, address: str, dtype: np.dtype) -> Register:
        """A vector is one of neighbours."""
        stored = in_memory(dtype)
        loaded = self.code.add(f"load {self.code.type(stored)}, ptr {address}, align {stored.itemsize}")
        return self.code.cast(Register(loaded, stored), dtype)

    def _write(self, value: Register, address: str) -> None:
        value = self.code.cast(value, in_memory(value.dtype))
        self.code.lines.append(f"store {self.code.typed(value)}, ptr {address}, align {value.dtype.itemsize}")

    def _on_store(self, store: Value, active: Register | None) -> None:
        """A vector writes a lane at a time, and visits only those that want to."""
        code, width = self.code, self.code.style.width
        wanted, *operands = map(self._read, store.args)
        operands = [code.cast(each, in_memory(each.dtype)) for each in operands]
        wanted = self._among(active, wanted)
        bits = code.lane_bits(wanted) if width else ""
        before, (inside, after) = self._block, self._blocks("store", "after")
        self._fork(code.any(wanted), inside, after)
        self._enter(inside)
        scalars, more = [each.name for each in operands], "false"
        if width:
            rest = code.fresh()
            left = code.add(f"phi i{width} [{bits}, %{before}], [{rest}, %{inside}]")
            code.lines.append(f"{rest} = and i{width} {left}, {code.add(f'add i{width} {left}, -1')}")
            lane = code.call(f"cttz.i{width}", f"i{width}", f"i{width} {left}", "i1 true")
            scalars = [code.add(f"extractelement {code.typed(each)}, i{width} {lane}") for each in operands]
            more = code.add(f"icmp ne i{width} {rest}, 0")
        for buffer, index, value in zip(store.data, scalars[::2], scalars[1::2], strict=True):
            address = self._address(buffer, f"i32 {index}")
            code.lines.append(f"store {scalar_type(in_memory(buffer.dtype))} {value}, ptr {address}")
        self._fork(more, inside, after)
        self._enter(after)

    def _on_ticket(self, ticket: Value, active: Register | None) -> Register:
        code, width = self.code, self.code.style.width
        wanted = code.cast(self._among(active, self._read(ticket.args[0])), I32)
        total, running = wanted.name, wanted
        for shift in (1 << power for power in range(max(0, width - 1).bit_length())):
            sources = ", ".join(f"i32 {lane - shift if lane >= shift else width}" for lane in range(width))
            vector = code.type(I32)
            moved = code.add(f"shufflevector {code.typed(running)}, {vector} zeroinitializer, {vector} <{sources}>")
            running = code.operation("add", I32, [running, Register(moved, I32)])
        if width:
            total = code.add(f"extractelement {code.typed(running)}, i32 {width - 1}")
        first = code.add(f"atomicrmw add ptr {self._buffers[ticket.data]}, i32 {total} monotonic")
        return code.operation("add", I32, [code.spread(first, I32), code.operation("sub", I32, [running, wanted])])
