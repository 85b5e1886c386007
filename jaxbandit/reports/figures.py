"""The figures that a store's cells allow, and their files."""

import io
import math
import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from matplotlib import rc_context
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxbandit.reports import plots
from jaxbandit.reports.panels import Panel, curves, extreme_deltas, off_curves, points
from jaxbandit.reports.rows import Row
from jaxbandit.reports.table import set_sizes
from jaxbandit.reports.text import printable, shortened
from jaxbandit.reports.variants import relabelled

MAX_PANELS, MAX_SERIES = 12, 24
# Okabe and Ito's colours, which readers with colour blindness can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = "osDPX*"
_SERIES = "series "
_SETTINGS = {"font.size": 9, "axes.titlesize": 9, "axes.spines.top": False, "axes.spines.right": False}
# Journals refuse the default Type 3 fonts, and TeX would run a user's label as code.
_SETTINGS |= {"pdf.fonttype": 42, "text.usetex": False}


@dataclass(frozen=True)
class Chart:
    name: str
    """The stem of its files."""
    caption: str
    draw: Callable[[Axes, Panel, plots.Style], None]
    panels: list[Panel]
    algorithms: Sequence[str] = ()
    """All of the report's, so that each has one colour in every figure."""

    def render(self, formats: Sequence[str]) -> list[bytes]:
        """The figure as a file of each format: png, pdf or svg."""
        with rc_context(_SETTINGS), warnings.catch_warnings():  # type: ignore[arg-type]
            warnings.filterwarnings("ignore", message="Glyph .* missing")
            figure, files = self.figure(), [io.BytesIO() for _ in formats]
            for file, kind in zip(files, formats, strict=True):
                figure.savefig(file, format=kind, dpi=150)
        return [file.getvalue() for file in files]

    def figure(self) -> Figure:
        names = list(dict.fromkeys(row.cell.labels["algorithm"] for panel in self.panels for row in panel.rows))
        panels = [
            Panel(rows)
            for panel in self.panels[:MAX_PANELS]
            if (rows := [row for row in panel.rows if row.cell.labels["algorithm"] in names[:MAX_SERIES]])
        ]
        columns = 2 if len(panels) == 4 else min(3, len(panels))
        lines = math.ceil(len(panels) / columns)
        figure = Figure(layout="constrained")
        styles = {name: index for index, name in enumerate(map(printable, self.algorithms))}
        for place, panel in enumerate(panels, 1):
            axes = figure.add_subplot(lines, columns, place)
            self.draw(axes, panel, partial(_style, styles))
            title = (textwrap.fill(line, 52, max_lines=2, placeholder="…") for line in panel.title.splitlines()[-3:])
            axes.set_title("\n".join(title), parse_math=False)
            axes.grid(color="0.92", linewidth=0.6)
            axes.set_axisbelow(True)
        for name, sizes in set_sizes(row for panel in panels for row in panel.rows).items():
            note = f"{shortened(printable(name), 28)} answers a set of {sizes}: right if any is good"
            figure.axes[0].plot([], [], " ", label=note)
        width = max(6.0, 4.2 * columns)
        figure.set_size_inches(width, 3.5 * lines + _add_legend(figure, width))
        if len(self.panels) > MAX_PANELS or len(names) > MAX_SERIES:
            figure.suptitle(f"At most {MAX_PANELS} panels and {MAX_SERIES} algorithms are drawn: choose with --where")
        return figure


def charts(rows: Sequence[Row]) -> Iterator[Chart]:
    rows = [row for row in relabelled(rows) if row.result.mean_pulls is not None and row.result.delta]
    rules, lone = [row for row in rows if row.is_sequential], points(off_curves(rows))
    by_delta, by_arms, ends = curves(rows, "delta"), curves(rows, "arms"), points(extreme_deltas(rules))
    intervals, bars = "Bars are the intervals of the table.", "Bars are two standard errors."
    if any(row.result.estimate_interval for row in rows):
        intervals += " Under importance sampling they are dotted: the approximate interval of the estimate."
    if any(row.result.censored for row in rows):
        bars += " Where trials were censored, the cost is at least the one drawn."
    every = (
        Chart("error-delta", f"Error against δ. {intervals}", partial(plots.error_curves, "delta"), by_delta),
        Chart("error-arms", f"Error against n. {intervals}", partial(plots.error_curves, "arms"), by_arms),
        Chart("error", f"Error of each algorithm. {intervals}", plots.error_points, lone),
        Chart("pulls-delta", f"Pulls against log(1/δ). {bars}", plots.pulls_by_delta, by_delta),
        Chart("pulls-ratio", f"Pulls over log(1/δ), and T*. {bars}", plots.pulls_over_log, curves(rules, "delta")),
        Chart("pulls-arms", f"Pulls for each arm against n. {bars}", plots.pulls_by_arms, by_arms),
        Chart("pulls", f"Pulls of each algorithm. {bars}", plots.pulls_points, lone),
        Chart("stopping-times", "The stopping time τ, with three quantiles marked.", plots.stopping_times, ends),
        Chart("pull-shares", "Each arm's share of the pulls, and the optimal w*.", plots.pull_shares, ends),
    )
    algorithms = list(dict.fromkeys(row.cell.labels["algorithm"] for row in rows))
    return (replace(chart, algorithms=algorithms) for chart in every if chart.panels)


def _style(styles: dict[str, int], name: str) -> dict[str, Any]:
    index = styles.setdefault(name, len(styles))
    colour, marker = _COLOURS[index % len(_COLOURS)], _MARKERS[index % len(_MARKERS)]
    # The prefix keeps a name that starts with an underscore from being dropped from the legend.
    return {"color": colour, "marker": marker, "markersize": 4.5, "linewidth": 1.3, "label": _SERIES + name}


def _add_legend(figure: Figure, width: float) -> float:
    """One legend under all panels. Returns its height in inches."""
    entries: dict[str, Artist] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    labels = sorted(entries, key=lambda label: not label.startswith(_SERIES))[: 2 * MAX_SERIES]
    texts = [shortened(label.removeprefix(_SERIES), 80) for label in labels]
    columns = max(1, min(len(texts), int(width / (0.7 + 0.062 * max(map(len, texts))))))
    handles = [entries[label] for label in labels]
    legend = figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False)
    for entry, text in zip(legend.get_texts(), texts, strict=True):
        entry.set(text=text, parse_math=False)
    return 0.2 * math.ceil(len(texts) / columns)
