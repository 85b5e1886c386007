"""What one lane computes: scalars, loops and branches, with constants folded and equal values shared.

A value lives in the innermost scope of its operands, which moves it out of any loop that it does not depend on.
"""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

BOOL, I32, U32, I64, U64, F32, F64 = (np.dtype(code) for code in ("?", "i4", "u4", "i8", "u8", "f4", "f8"))
DTYPES = frozenset([BOOL, F32, F64, *(np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8))])
COMPARISONS = ("eq", "ne", "lt", "le")
STATEMENTS = ("loop", "branch", "store", "store_own", "ticket")
FIXED, OUTER, ACROSS = range(3)
"""How a value varies in a sweep over a long array: not at all, with its outer axes alone, or with each element."""


class Unsupported(Exception):
    """There can be no kernel. The message says why, as a clause that can follow "because"."""


TOO_LARGE = "the arrays are too large for the kernel to unroll"


class Buffer(NamedTuple):
    """An array in memory: an argument of the kernel, or with `content` a table of constants."""

    name: str
    dtype: np.dtype
    content: bytes | None = None


class Scope:
    """The body of the kernel, of a loop or of a branch."""

    def __init__(self, graph: "Graph", parent: "Scope | None") -> None:
        self.graph, self.parent = graph, parent
        self.depth: int = parent.depth + 1 if parent else 0
        self.steps: list[Value] = []


def _operator(op: str, reflected: bool = False) -> Callable[["Value", Any], "Value"]:
    def method(self: "Value", other: Any) -> "Value":
        pair = self, self.like(other)
        return self.scope.graph.apply(op, BOOL if op in COMPARISONS else self.dtype, *pair[:: -1 if reflected else 1])

    return method


class Value:
    """A scalar, or a statement. The operators are the machine's own: `arithmetic` adds XLA's meaning for the edges."""

    __slots__ = ("args", "data", "dtype", "op", "scope", "varies")
    __array_ufunc__ = None

    def __init__(
        self, op: str, dtype: np.dtype, args: Sequence["Value"], data: Any, scope: Scope, varies: int = FIXED
    ) -> None:
        self.op, self.dtype, self.args, self.data, self.scope = op, dtype, args, data, scope
        self.varies = varies

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", True)
    __truediv__, __rtruediv__, __mod__ = _operator("div"), _operator("div", True), _operator("rem")
    __and__, __or__, __xor__ = _operator("and"), _operator("or"), _operator("xor")
    __lshift__, __rshift__ = _operator("shl"), _operator("shr")
    __lt__, __gt__, __le__, __ge__ = _operator("lt"), _operator("lt", True), _operator("le"), _operator("le", True)
    eq, ne = _operator("eq"), _operator("ne")

    def __neg__(self) -> "Value":
        if self.op == "neg":
            return self.args[0]
        return self.unary("neg") if self.is_float else 0 - self

    def __invert__(self) -> "Value":
        return self ^ ~self.dtype.type(0)

    def __abs__(self) -> "Value":
        return self.unary("fabs") if self.is_float else where(self < 0, -self, self)

    def __bool__(self) -> bool:
        raise TypeError("a value is not known until the kernel runs")

    @property
    def graph(self) -> "Graph":
        return self.scope.graph

    @property
    def is_float(self) -> bool:
        return self.dtype.kind == "f"

    @property
    def bits(self) -> int:
        return 8 * self.dtype.itemsize

    def like(self, other: Any) -> "Value":
        return other if isinstance(other, Value) else self.scope.graph.constant(other, self.dtype)

    def unary(self, op: str) -> "Value":
        return self.graph.apply(op, self.dtype, self)

    def cast(self, dtype: np.dtype) -> "Value":
        """The same number in another type. A float must be within the range of an integer type."""
        if dtype == self.dtype:
            return self
        if dtype == BOOL:
            return self.ne(0)
        if self.dtype == BOOL:
            return where(self, self.graph.constant(1, dtype), 0)
        return self.graph.apply("cast", dtype, self)

    def view(self, kind: str) -> "Value":
        """The same bits as a float, a signed or an unsigned integer: "f", "i" or "u"."""
        return self if kind == self.dtype.kind else self.graph.apply("view", np.dtype(f"{kind}{self.bits // 8}"), self)


def where(condition: Value, yes: Any, no: Any) -> Value:
    """One of `yes` and `no` may be a number."""
    typed = yes if isinstance(yes, Value) else no
    return condition.graph.apply("select", typed.dtype, condition, typed.like(yes), typed.like(no))


def fma(a: Value, b: Any, c: Any) -> Value:
    """a·b + c, rounded once."""
    return a.graph.apply("fma", a.dtype, a, a.like(b), a.like(c))


class Loop(NamedTuple):
    """`state` starts as the statement's operands and becomes `updates`. Its first value says whether to go on."""

    body: Scope
    state: list[Value]
    updates: list[Value]


class Branch(NamedTuple):
    body: Scope
    results: list[Value]


class Graph:
    def __init__(self, most_work: int) -> None:
        """`most_work` limits the operations that may be asked for, and so the time that building takes."""
        self.root = self.scope = Scope(self, None)
        self.varies = FIXED
        """With `scope`, of the next statement."""
        self.buffers: list[Buffer] = []
        self.effects: list[Value] = []
        self._known: dict[Any, Value] = {}
        self._work_left = most_work

    def spend(self, work: int) -> None:
        self._work_left -= work
        if self._work_left < 0:
            raise Unsupported(TOO_LARGE)

    def constant(self, number: Any, dtype: np.dtype) -> Value:
        scalar = dtype.type(number)
        key = (dtype, scalar.tobytes())
        if key not in self._known:
            self._known[key] = Value("constant", checked(dtype), (), scalar, self.root)
        return self._known[key]

    def apply(self, op: str, dtype: np.dtype, *args: Value, data: Any = None) -> Value:
        self.spend(1)
        key = (op, dtype, data, args)
        if (value := self._known.get(key)) is None:
            if (value := self._simplified(op, dtype, args)) is None:
                value = self._placed(op, dtype, args, data)
            self._known[key] = value
        return value

    def buffer(self, name: str, dtype: np.dtype) -> Buffer:
        self.buffers.append(Buffer(name, checked(dtype)))
        return self.buffers[-1]

    def load(self, buffer: Buffer, index: Value | int) -> Value:
        """An element of a buffer that the kernel never writes. The int32 `index` must be in range in every lane."""
        if isinstance(index, Value):
            return self.apply("gather", buffer.dtype, index, data=buffer)
        return self.apply("load", buffer.dtype, data=(buffer, index))

    def load_own(self, buffer: Buffer, row: int) -> Value:
        """This lane's element of a buffer of shape [rows, lanes], as it was at the launch."""
        return self.apply("load_own", buffer.dtype, data=(buffer, row))

    def store_own(self, buffer: Buffer, row: int, value: Value) -> None:
        assert self.scope is self.root and value.dtype == buffer.dtype
        self._effect("store_own", BOOL, [value], (buffer, row))

    def store(self, wanted: Value, writes: Sequence[tuple[Buffer, Value, Value]]) -> None:
        """Each write is a buffer, an int32 index and a value. Only lanes where `wanted` is true make them."""
        assert all(value.dtype == buffer.dtype for buffer, _, value in writes)
        operands = [each for _, index, value in writes for each in (index, value)]
        self._effect("store", BOOL, [wanted, *operands], [buffer for buffer, _, _ in writes])

    def ticket(self, counter: Buffer, wanted: Value) -> Value:
        """Reads an int32 that all lanes share, and adds 1 to it if `wanted`. No two that want one get the same."""
        return self._effect("ticket", I32, [wanted], counter)

    def loop(
        self,
        going: Callable[[list[Value]], Value],
        advance: Callable[[list[Value]], list[Value]],
        start: list[Value],
        is_counted: bool = False,
    ) -> list[Value]:
        """The state after `while going(state): state = advance(state)`.

        If it `is_counted`, the first value is a counter that alone decides, and is alike for all elements of a sweep.
        """
        start = [going(start), *start]
        with self._inside() as body:
            state = [Value("state", each.dtype, (), None, body, self.varies) for each in start]
            for each in state[: 2 if is_counted else 0]:
                each.varies = min(self.varies, OUTER)
            updates = advance(state[1:])
            updates = [going(updates), *updates]
        return self._results("loop", start, Loop(body, state, updates), state)[1:]

    def when(
        self, condition: Value, compute: Callable[[list[Value]], list[Value]], operands: list[Value]
    ) -> list[Value]:
        """`compute(operands)` where the condition is true, and anything elsewhere. Skipped if no lane needs it."""
        with self._inside() as body:
            # A copy holds whatever is computed from it inside the branch.
            held = [
                each if each.op in ("constant", "load") else self._add("copy", each.dtype, [each]) for each in operands
            ]
            results = compute(held)
        return self._results("branch", [condition], Branch(body, results), results)

    @contextmanager
    def _inside(self) -> Iterator[Scope]:
        outer = self.scope
        self.scope = Scope(self, outer)
        try:
            yield self.scope
        finally:
            self.scope = outer

    def _simplified(self, op: str, dtype: np.dtype, args: Sequence[Value]) -> Value | None:
        return _simplified(self, op, dtype, args)

    def _placed(self, op: str, dtype: np.dtype, args: Sequence[Value], data: Any) -> Value:
        """A new value, in the innermost scope of its operands."""
        scope, varies = self.root, FIXED
        for arg in args:
            if arg.scope.depth > scope.depth:
                scope = arg.scope
            if arg.varies > varies:
                varies = arg.varies
        scope.steps.append(value := Value(op, checked(dtype), args, data, scope, varies))
        return value

    def _add(self, op: str, dtype: np.dtype, args: Sequence[Value], data: Any = None) -> Value:
        self.scope.steps.append(value := Value(op, dtype, args, data, self.scope, self.varies))
        return value

    def _effect(self, op: str, dtype: np.dtype, args: Sequence[Value], data: Any) -> Value:
        self.effects.append(self._add(op, dtype, args, data))
        return self.effects[-1]

    def _results(self, op: str, args: list[Value], data: Loop | Branch, like: list[Value]) -> list[Value]:
        statement = self._add(op, BOOL, args, data)
        return [self._add("result", each.dtype, [statement], place) for place, each in enumerate(like)]


def checked(dtype: Any) -> np.dtype:
    if dtype not in DTYPES:
        raise Unsupported(f"the kernel has no {dtype} numbers")
    return dtype


_FOLDS: dict[str, Callable[..., Any]] = {
    **{op: getattr(operator, op) for op in ("add", "sub", "mul", "xor", "neg", *COMPARISONS)},
    "and": operator.and_,
    "or": operator.or_,
    "shl": operator.lshift,
    "shr": operator.rshift,
    "fabs": abs,
}


def _simplified(graph: Graph, op: str, dtype: np.dtype, args: Sequence[Value]) -> Value | None:
    """An equal value that takes less work, if one is known."""
    known = [arg.data for arg in args if arg.op == "constant"]
    if op == "select":
        return _simplified_choice(*args)
    if op == "cast" and dtype == U32 and (word := _word_of(args[0])) is not None:
        return word
    if not known:
        return None
    if len(known) == len(args):
        with np.errstate(all="ignore"):
            if op in _FOLDS:
                return graph.constant(_FOLDS[op](*known), dtype)
            if op in ("cast", "view"):
                return graph.constant(known[0].astype(dtype) if op == "cast" else known[0].view(dtype), dtype)
    if len(args) != 2:
        return None
    left, right = args
    if left.op == "constant" and op in ("add", "mul", "and", "or", "xor"):
        left, right = right, left
    if right.op != "constant":
        return None
    number = right.data
    if (number == 0 and op in ("add", "sub", "or", "xor", "shl", "shr")) or (number == 1 and op in ("mul", "div")):
        return left
    if op == "and" and (number == 0 or dtype == BOOL):
        return left if number else right
    if op == "or" and dtype == BOOL:
        return right
    if op == "div" and left.is_float and math.frexp(number)[0] == 0.5 and 1e-30 < number < 1e30:
        return left * (1 / number)
    return None


def _word_of(value: Value) -> Value | None:
    """The low word of a uint64 that was joined from two, or of that shifted down to its high word."""
    is_high = value.op == "shr" and value.args[1] is value.like(32)
    joined = value.args[0] if is_high else value
    if joined.dtype != U64 or joined.op != "or" or joined.args[0].op != "shl":
        return None
    (high, shift), low = joined.args[0].args, joined.args[1]
    is_join = shift is shift.like(32) and all(each.op == "cast" and each.args[0].dtype == U32 for each in (high, low))
    return (high if is_high else low).args[0] if is_join else None


def _simplified_choice(condition: Value, yes: Value, no: Value) -> Value | None:
    if condition.op == "constant" or yes is no:
        return no if condition.op == "constant" and not condition.data else yes
    if condition.op == "xor" and condition.args[1].op == "constant":
        return where(condition.args[0], no, yes)
    if yes.dtype == BOOL and yes.op == "constant":
        return condition | no if yes.data else ~condition & no
    if no.dtype == BOOL and no.op == "constant":
        return ~condition | yes if no.data else condition & yes
    return None
