"""Draws the store of structure.toml: `python experiments/structure.py structure.db structure.png`."""

import sys

import numpy as np
from matplotlib.figure import Figure

import jaxbandit as jb


def main(store: str, file: str) -> None:
    cells = jb.load(store)
    told = cells.structure.map("knows that it is {}".format, na_action="ignore").fillna("ignores the structure")
    cells["series"] = cells.algorithm.where(cells.instance == "continuous", told)
    figure = Figure((9, 6.5), layout="constrained")
    for axes, (name, panel) in zip(figure.subplots(2, 2).flat, cells.groupby("instance", sort=False), strict=True):
        for label, series in panel.groupby("series", sort=False):
            nats = -np.log(series.delta)
            bars = axes.errorbar(nats, series.mean_pulls, 2 * series.pulls_standard_error, marker="o", label=label)
            bounds = [each[0]["pulls"] if each else np.nan for each in series.bounds]
            axes.plot(nats, bounds, "--", color=bars[0].get_color(), linewidth=1)
        axes.set(title=name, xlabel="log(1/δ)", ylabel="mean pulls", yscale="log")
        axes.legend(frameon=False)
    figure.savefig(file, dpi=120)


if __name__ == "__main__":
    main(*sys.argv[1:])
