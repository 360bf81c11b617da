"""The real programs' time and memory as an SVG chart."""

import statistics
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from .model import Results

PANELS = {"time": "Time", "rss": "Peak RSS"}


def draw(results: Results, path: Path) -> None:
    """A bar is an allocator's geometric mean, and a dot is one program."""
    allocators = results.allocators("programs")
    baseline = "glibc" if "glibc" in allocators else allocators[0]
    colours = ["#3b82c4" if "cling" in name else "#b8bec6" for name in allocators]
    figure = Figure(figsize=(9, 1.1 + 0.36 * len(allocators)), layout="constrained")
    panels = figure.subplots(1, len(PANELS), sharey=True)
    for axes, (metric, title) in zip(panels, PANELS.items(), strict=True):
        rows = [results.ratios("programs", metric, name, baseline).values() for name in allocators]
        means = [statistics.geometric_mean(ratios) for ratios in rows]
        axes.barh(allocators, means, color=colours)
        for row, (ratios, mean) in enumerate(zip(rows, means, strict=True)):
            axes.plot(list(ratios), [row] * len(ratios), ".", color="#222222", markersize=4)
            axes.annotate(f"{mean:.2f}", (0, row), (4, 0), textcoords="offset points", va="center")
        axes.axvline(1, color="#222222", linewidth=0.6)
        axes.set_title(f"{title} relative to {baseline} (lower is better)", fontsize=10)
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].invert_yaxis()
    figure.supxlabel("Bars are geometric means; each dot is one program.", fontsize=9)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "cling"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
