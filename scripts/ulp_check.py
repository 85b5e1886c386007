"""The largest error of the kernel's own functions over every float32, in units of the last place."""

import argparse
import sys

import jax
import jax.numpy as jnp
import numpy as np
from report_table import Row, print_table

from jaxbandit.engines.kernel.mapping import Mapped

LIMITS = {"log": 1.0, "exp": 1.0}
AT_ONCE = 2**16


def worst_error(name: str) -> Row:
    """Against NumPy in float64. Subnormal arguments and results count as 0, as under XLA."""
    kernel, tiny, worst, place = Mapped(getattr(jnp, name), np.float32(0)), np.finfo(np.float32).tiny, 0.0, 0.0
    for first in range(0, 2**32, AT_ONCE):
        x = np.arange(first, first + AT_ONCE, dtype=np.uint32).view(np.float32)
        found, exact = kernel(x), getattr(np, name)(np.where(abs(x) < tiny, 0, x).astype(np.float64))
        if np.isnan(exact).all() and np.isnan(found).all():
            continue
        found, exact = (np.where(abs(each) < tiny, 0, each) for each in (found, exact))
        rounded = exact.astype(np.float32)
        errors = np.where(np.isfinite(rounded), abs(found - exact) / np.spacing(abs(rounded)), np.nan)
        errors = np.nan_to_num(errors, nan=np.inf)
        errors[~np.isfinite(rounded) & ((found == rounded) | (np.isnan(found) & np.isnan(rounded)))] = 0
        if errors.max() > worst:
            worst, place = errors.max(), x[errors.argmax()]
    return Row(name, f"{worst:.2f} ulps", f"at {place:.9g}", f"at most {LIMITS[name]:g}", bool(worst <= LIMITS[name]))


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    with jax.enable_x64(True), np.errstate(all="ignore"):
        sys.exit(not print_table("Over all 2³² float32 values", map(worst_error, LIMITS)))


if __name__ == "__main__":
    main()
