"""Runs every built-in rule on every family under the kernel and under XLA, and compares their errors and costs."""

import argparse
import itertools
import math
import sys

from reference_check import sigmas
from report_table import Row, print_table
from rule_cases import Case, cases, many_arm_cases
from scipy import stats

import jaxbandit as jb


def compare(case: Case, trials: int = 4096, device: str = "auto", most_pulls: int = 20_000) -> Row:
    """The two draw the same rewards, so a trial differs only if a last bit turns it. The limits are nonetheless those
    of independent samples, which hold however many turn."""
    cap = {} if case.delta is None else {"max_pulls": 2e9 if case.name == "exponential-gap" else most_pulls}
    kernel, xla = (
        jb.simulate(*case.problem(), case.delta, trials=trials, backend=each, device=device, **case.options, **cap)
        for each in ("kernel", "xla")
    )
    failures = [result.errors + result.censored for result in (kernel, xla)]
    spread = math.hypot(kernel.pulls_standard_error, xla.pulls_standard_error, 1e-9)
    misses = (
        abs(sigmas(stats.fisher_exact([[count, trials - count] for count in failures]).pvalue)),
        abs(kernel.mean_pulls - xla.mean_pulls) / spread,
    )
    ours, theirs = (f"{result.errors} errors, {result.mean_pulls:,.2f} pulls" for result in (kernel, xla))
    outcome = (
        "the same counts" if kernel.tally.arm_pulls == xla.tally.arm_pulls else "{:.2f} σ, {:.2f} σ".format(*misses)
    )
    return Row(case.label, ours, f"XLA {theirs}", outcome, max(misses) <= 4)


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    few = map(compare, cases(every_family=True))
    many = (compare(case, trials=64, most_pulls=1500) for case in many_arm_cases(50))
    sys.exit(not print_table("The kernel against XLA", itertools.chain(few, many)))


if __name__ == "__main__":
    main()
