"""How a sweep's elements are shared out: over the lanes of a processor's vector, or over the threads of a warp."""

from collections.abc import Callable

from jaxbandit.engines.kernel.graph import BOOL, I32
from jaxbandit.engines.kernel.instructions import Instructions, Register, Style, scalar_type

WARP = 32
"""The threads in a warp. Every target keeps this many partial sums, so that all of them round alike."""

Totals = list[Register]
Merge = Callable[[Totals, Totals], Totals]


def merged_in_vectors(code: Instructions, partials: list[Totals], merge: Merge) -> Totals:
    """Halves them until one scalar is left. The vectors may have been rotated, which changes no pair."""
    while (half := len(partials) // 2) > 0:
        partials = [merge(partials[place], partials[place + half]) for place in range(half)]
    [totals] = partials
    while code.style.width:
        halves = [[_half(code, total, side) for total in totals] for side in range(2)]
        code.style = Style(code.style.width // 2 if code.style.width > 2 else 0)
        totals = merge(*halves)
    return totals


def _half(code: Instructions, vector: Register, side: int) -> Register:
    half = code.style.width // 2
    if half == 1:
        return Register(code.add(f"extractelement {code.typed(vector)}, i32 {side}"), vector.dtype)
    lanes = ", ".join(f"i32 {side * half + lane}" for lane in range(half))
    shuffle = f"shufflevector {code.typed(vector)}, {code.type(vector.dtype)} poison, <{half} x i32> <{lanes}>"
    return Register(code.add(shuffle), vector.dtype)


def merged_in_warp(code: Instructions, totals: Totals, merge: Merge) -> Totals:
    """The same pairs as in vectors. Every thread then takes the first one's result, down to the sign of a zero."""
    for distance in (16, 8, 4, 2, 1):
        totals = merge(totals, [_shuffled(code, "bfly", total, distance) for total in totals])
    return [from_first_thread(code, total) for total in totals]


def from_first_thread(code: Instructions, value: Register) -> Register:
    return _shuffled(code, "idx", value, 0)


def thread_in_warp(code: Instructions) -> Register:
    return Register(code.call("nvvm.read.ptx.sreg.laneid", "i32"), I32)


def synchronise(code: Instructions) -> None:
    """Each thread of a warp then sees what the others have written."""
    code.declarations["declare void @llvm.nvvm.bar.warp.sync(i32)"] = None
    code.lines.append("call void @llvm.nvvm.bar.warp.sync(i32 -1)")


def _shuffled(code: Instructions, mode: str, value: Register, source: int) -> Register:
    """Threads exchange 32 bits at a time."""

    def exchanged(word: Register) -> Register:
        arguments = "i32 -1", code.typed(word), f"i32 {source}", f"i32 {WARP - 1}"
        return Register(code.call(f"nvvm.shfl.sync.{mode}.i32", "i32", *arguments), I32)

    if value.dtype == BOOL or value.dtype.itemsize < 4:
        return code.cast(exchanged(code.cast(value, I32)), value.dtype)
    if value.dtype.itemsize == 4:
        return code.operation("view", value.dtype, [exchanged(code.operation("view", I32, [value]))])
    words = code.add(f"bitcast {code.typed(value)} to <2 x i32>")
    pair = "poison"
    for place in range(2):
        word = exchanged(Register(code.add(f"extractelement <2 x i32> {words}, i32 {place}"), I32))
        pair = code.add(f"insertelement <2 x i32> {pair}, i32 {word.name}, i32 {place}")
    return Register(code.add(f"bitcast <2 x i32> {pair} to {scalar_type(value.dtype)}"), value.dtype)
