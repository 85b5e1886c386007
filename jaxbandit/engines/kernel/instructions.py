"""The LLVM instructions for one operation, on a vector of lanes or on one thread's scalar."""

import functools
import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxbandit.engines.kernel.graph import BOOL, F64, I32

# For floats, signed and unsigned integers.
_BINARY = {
    "add": ("fadd", "add", "add"),
    "sub": ("fsub", "sub", "sub"),
    "mul": ("fmul", "mul", "mul"),
    "div": ("fdiv", "sdiv", "udiv"),
    "rem": (None, "srem", "urem"),
    "shr": (None, "ashr", "lshr"),
    **{op: (None, op, op) for op in ("shl", "and", "or", "xor")},
    "eq": ("fcmp oeq", "icmp eq", "icmp eq"),
    "ne": ("fcmp une", "icmp ne", "icmp ne"),
    "lt": ("fcmp olt", "icmp slt", "icmp ult"),
    "le": ("fcmp ole", "icmp sle", "icmp ule"),
}


class Style(NamedTuple):
    """How a target holds its lanes. It changes no result."""

    width: int
    """The lanes in a vector, or 0 for a thread that is one lane."""
    plain_vectors: bool = False
    """Whether its vectors cannot convert 64-bit integers to floats, as on AVX2."""
    is_warp: bool = False
    """Whether 32 threads run one lane together, and share out its sweeps."""


THREAD = Style(0)


class Register(NamedTuple):
    name: str
    dtype: np.dtype


@functools.cache
def scalar_type(dtype: np.dtype) -> str:
    return {"f4": "float", "f8": "double", "b1": "i1"}.get(dtype.str[1:], f"i{8 * dtype.itemsize}")


class Instructions:
    """The text of one function, a line at a time."""

    def __init__(self, style: Style) -> None:
        self.style = style
        self.lines: list[str] = []
        self.declarations: dict[str, None] = {}
        self._names = 0

    def fresh(self, prefix: str = "%v") -> str:
        self._names += 1
        return f"{prefix}{self._names}"

    def add(self, text: str) -> str:
        self.lines.append(f"{(name := self.fresh())} = {text}")
        return name

    def vector(self, element: str, style: Style | None = None) -> str:
        width = (style or self.style).width
        return f"<{width} x {element}>" if width else element

    def type(self, dtype: np.dtype, style: Style | None = None) -> str:
        return self.vector(scalar_type(dtype), style)

    def typed(self, register: Register) -> str:
        return f"{self.type(register.dtype)} {register.name}"

    def call(self, function: str, result: str, *arguments: str) -> str:
        """Each argument is a type and a name."""
        types = ", ".join(argument.rpartition(" %")[0] or _type_of_constant(argument) for argument in arguments)
        self.declarations[f"declare {result} @llvm.{function}({types})"] = None
        return self.add(f"call {result} @llvm.{function}({', '.join(arguments)})")

    def suffix(self, dtype: np.dtype) -> str:
        """Of an overloaded intrinsic."""
        return (f"v{self.style.width}" if self.style.width else "") + "if"[dtype.kind == "f"] + str(8 * dtype.itemsize)

    def constant(self, number: float, dtype: np.dtype) -> Register:
        scalar = dtype.type(number)
        if dtype.kind == "f":
            text = "0x" + struct.pack(">d", scalar).hex().upper()
        else:
            text = str(scalar.view(f"i{dtype.itemsize}"))
        return Register(f"splat ({scalar_type(dtype)} {text})" if self.style.width else text, dtype)

    def spread(self, scalar: str, dtype: np.dtype) -> Register:
        """The same value in every lane."""
        if not self.style.width:
            return Register(scalar, dtype)
        vector = self.type(dtype)
        first = self.add(f"insertelement {vector} poison, {scalar_type(dtype)} {scalar}, i32 0")
        shuffled = self.add(f"shufflevector {vector} {first}, {vector} poison, {self.type(I32)} zeroinitializer")
        return Register(shuffled, dtype)

    def operation(self, op: str, dtype: np.dtype, operands: Sequence[Register]) -> Register:
        first = operands[0]
        if op in _BINARY:
            instruction = _BINARY[op][2 if first.dtype == BOOL else "fiu".index(first.dtype.kind)]
            name = self.add(f"{instruction} {self.typed(first)}, {operands[1].name}")
        elif op == "select":
            name = self.add(f"select {', '.join(map(self.typed, operands))}")
        elif op == "cast":
            return self.cast(first, dtype)
        elif op in ("copy", "view"):
            same = scalar_type(dtype) == scalar_type(first.dtype)
            name = first.name if same else self.add(f"bitcast {self.typed(first)} to {self.type(dtype)}")
        elif op == "neg":
            name = self.add(f"fneg {self.typed(first)}")
        else:
            flags = ["i1 false"] if op == "ctlz" else []
            name = self.call(f"{op}.{self.suffix(dtype)}", self.type(dtype), *map(self.typed, operands), *flags)
        return Register(name, dtype)

    def cast(self, x: Register, dtype: np.dtype) -> Register:
        source = x.dtype
        if scalar_type(source) == scalar_type(dtype):
            return Register(x.name, dtype)
        if self.style.plain_vectors and source.str[1:] == "i8" and dtype == F64:
            return self._from_halves(x)
        widens = source == BOOL or (dtype != BOOL and dtype.itemsize > source.itemsize)
        if source.kind == "f":
            instruction = ("fpext" if widens else "fptrunc") if dtype.kind == "f" else f"fpto{_signedness(dtype)}i"
        elif dtype.kind == "f":
            instruction = f"{_signedness(source)}itofp"
        else:
            instruction = ("sext" if source.kind == "i" else "zext") if widens else "trunc"
        return Register(self.add(f"{instruction} {self.typed(x)} to {self.type(dtype)}"), dtype)

    def _from_halves(self, x: Register) -> Register:
        """An int64 as a float64, rounded once. LLVM would convert a lane at a time."""
        word = np.dtype("u8")

        def apply(op: str, left: Register, number: float) -> Register:
            return self.operation(op, left.dtype, [left, self.constant(number, left.dtype)])

        def as_float(half: Register, exponent: float, sign: int) -> Register:
            """Puts a half in the last 32 bits of a float, where it counts 2⁻⁵² of `exponent`."""
            return self.operation("view", F64, [apply("xor", half, int(F64.type(exponent).view(word)) | sign)])

        unsigned = Register(x.name, word)
        high = as_float(apply("shr", unsigned, 32), 2.0**84, 1 << 31)
        low = as_float(apply("and", unsigned, 2**32 - 1), 2.0**52, 0)
        return self.operation("add", F64, [apply("sub", high, 2.0**84 + 2.0**63 + 2.0**52), low])

    def lane_bits(self, mask: Register) -> str:
        """An integer with a bit for each lane."""
        return self.add(f"bitcast {self.typed(mask)} to i{self.style.width}")

    def any(self, mask: Register) -> str:
        return self.add(f"icmp ne i{self.style.width} {self.lane_bits(mask)}, 0") if self.style.width else mask.name


def _signedness(dtype: np.dtype) -> str:
    return "s" if dtype.kind == "i" else "u"


def _type_of_constant(argument: str) -> str:
    return argument[: argument.index(">") + 1] if argument.startswith("<") else argument.partition(" ")[0]
