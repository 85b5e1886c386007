"""A small compiler from a JAX function of one lane to one kernel, for CPU vectors or GPU threads.

`walker` unrolls a jaxpr into the scalars of a `graph`, by the table in `primitives`. `emitter` writes the graph as LLVM
IR, and `cpu` and `cuda` compile and launch it. Every rounding is fixed in the graph, so all targets give the same bits.
`loops` does the same without unrolling the long arrays.
"""
