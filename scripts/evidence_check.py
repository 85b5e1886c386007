"""Compares Z with a search in float64, for every question and model. It exits 1 if Z is ever 1e-4 too high."""

import argparse
import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.core.evidence import CASES

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--states", type=float, default=1e6, help="in all")
parser.add_argument("--backend", choices=("kernel", "xla"), default="kernel")
parser.add_argument("--only", default="", help="the cases whose names hold this")
given = parser.parse_args()

names = [name for name in CASES if given.only in name]
each = int(np.ceil(given.states / len(names)))
print(f"{each:,} states in each of {len(names)} cases. How far Z gets above and under the least cost, as shares:")
highest = []
for name in names:
    excess = CASES[name].excess(each, seed=1, backend=given.backend)
    highest.append(excess.max())
    print(f"{name:40}{excess.max():10.1e}{-excess.min():10.1e}", flush=True)
sys.exit(not np.max(highest) <= 1e-4)
