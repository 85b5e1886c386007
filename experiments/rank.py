"""Ranks the rules in the store of ranking.toml: `python experiments/rank.py ranking.db` prints a Markdown table."""

import sys
from statistics import geometric_mean

import jaxbandit as jb


def main(store: str) -> None:
    cells = jb.load(store)
    cells["ratio"] = cells.mean_pulls / [bounds[0]["pulls"] for bounds in cells.bounds]
    ratios = cells.pivot_table("ratio", "algorithm", "delta", aggfunc=geometric_mean).iloc[:, ::-1]
    loosest, tightest = ratios.columns[[0, -1]]
    header = ["Rule", *(f"δ = {delta:g}" for delta in ratios), f"Errors at δ = {loosest:g}", "ms a trial"]
    print("|", " | ".join(header), "|\n" + "|---" * len(header) + "|")
    for name, row in ratios.sort_values(tightest).iterrows():
        loose, tight = (cells[(cells.algorithm == name) & (cells.delta == delta)] for delta in (loosest, tightest))
        errors = f"{loose.errors.sum()}" + (f", {loose.censored.sum()} censored" if loose.censored.any() else "")
        costs = (f"{ratio:.3g}" if ratio < 1000 else f"{ratio:,.0f}" for ratio in row)
        # A sampling rule's δ share the trials of the smallest, and split its time.
        timed = cells[cells.algorithm == name] if "stopping" in tight.options.iloc[0] else tight
        speed = f"{1e3 * timed.seconds.sum() / tight.trials.sum():.2f}"
        print("|", " | ".join([f"`{name}`", *costs, errors, speed]), "|")


if __name__ == "__main__":
    main(*sys.argv[1:])
