"""Division on a GPU, with IEEE's bits.

NVIDIA's assembler turns a division into a few fused steps, and a branch to a long routine for zeros and extreme
exponents. A kernel divides 0 by something all the time, and one thread that takes the branch holds up its warp.
"""

import re

_DIVISION = re.compile(r"fdiv (float|double) (\S+), (\S+)")
_FMA = "declare float @llvm.fma.f32(float, float, float)"

# 0 over y is 0 times 1/y, for every y.
_AROUND_ZERO = """
define private {type} @divide_{type}({type} %x, {type} %y) #0 {{
  %is_zero = fcmp oeq {type} %x, 0.0
  %above = select i1 %is_zero, {type} 1.0, {type} %x
  %quotient = fdiv {type} %above, %y
  %zero = fmul {type} %x, %quotient
  %result = select i1 %is_zero, {type} %zero, {type} %quotient
  ret {type} %result
}}"""

# The assembler's own fused steps, on x scaled into [1, 2) and y into [2, 4), where they need no other routine. The two
# powers of 2 that undo the scaling are 0 or ∞ for an operand that is, which gives every special result but a NaN's.
# The quotient is under 1, so it meets the larger power first and leaves the range only if the result does.
_INLINE = """
declare float @llvm.nvvm.rcp.approx.ftz.f(float)
define private float @divide_float(float %x, float %y) #0 {
  %x_bits = bitcast float %x to i32
  %y_bits = bitcast float %y to i32
  %x_fraction = and i32 %x_bits, u0x807FFFFF
  %y_fraction = and i32 %y_bits, u0x807FFFFF
  %above_bits = or i32 %x_fraction, u0x3F800000
  %below_bits = or i32 %y_fraction, u0x40000000
  %above = bitcast i32 %above_bits to float
  %below = bitcast i32 %below_bits to float
  %minus_below = fneg float %below

  %rough = call float @llvm.nvvm.rcp.approx.ftz.f(float %below)
  %error = call float @llvm.fma.f32(float %minus_below, float %rough, float 1.0)
  %inverse = call float @llvm.fma.f32(float %rough, float %error, float %rough)
  %estimate = fmul float %above, %inverse
  %rest = call float @llvm.fma.f32(float %minus_below, float %estimate, float %above)
  %quotient = call float @llvm.fma.f32(float %inverse, float %rest, float %estimate)

  %x_power = and i32 %x_bits, u0x7F800000
  %y_exponent = and i32 %y_bits, u0x7F800000
  %y_power = sub i32 u0x7F800000, %y_exponent
  %is_larger = icmp ugt i32 %x_power, %y_power
  %larger_bits = select i1 %is_larger, i32 %x_power, i32 %y_power
  %smaller_bits = select i1 %is_larger, i32 %y_power, i32 %x_power
  %larger = bitcast i32 %larger_bits to float
  %smaller = bitcast i32 %smaller_bits to float
  %raised = fmul float %quotient, %larger
  %scaled = fmul float %raised, %smaller
  %has_nan = fcmp uno float %x, %y
  %result = select i1 %has_nan, float 0x7FF8000000000000, float %scaled
  ret float %result
}"""


def with_own_division(source: str, is_inline: bool) -> str:
    """LLVM's IR for a thread, with each division as a call of one of the above. They take the attributes #0."""
    calling = _DIVISION.sub(r"call \1 @divide_\1(\1 \2, \1 \3)", source)
    single = _INLINE if is_inline else _AROUND_ZERO.format(type="float")
    return calling + single + _AROUND_ZERO.format(type="double") + ("" if _FMA in source else f"\n{_FMA}")
