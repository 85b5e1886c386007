"""Long arrays in loops, so that a kernel's size does not grow with them. A core or a warp runs one lane at a time.

A long array is `lazy`: an expression in its index. A reduction or a write makes a sweep over it, and `support` finds
where a few elements are enough. `plan` fuses the sweeps and skips work that no one reads, and `emitter` writes that.
"""
