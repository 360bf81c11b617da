"""The real programs' time and memory, and memory over time, as SVG charts."""

import math
import statistics
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from .model import Results, Timeline
from .programs import THREADED

PANELS = {"time": "Time", "rss": "Peak RSS"}
LINES = {"glibc": "#8a9099", "jemalloc": "#e0a030", "cling": "#3b82c4"}
POINTS = 200
LEGEND = (
    "Bars are geometric means. A dot is a program, a cross one with threads, "
    "and an arrow one off the scale. * Uses huge pages."
)


def save(figure: Figure, path: Path) -> None:
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "cling"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def draw(results: Results, path: Path) -> None:
    """A bar is an allocator's geometric mean, and a mark is one program."""
    allocators = results.allocators("programs")
    baseline = "glibc" if "glibc" in allocators else allocators[0]
    colours = ["#3b82c4" if "cling" in name else "#b8bec6" for name in allocators]
    labels = [f"{it} *" if results.huge_page_cases("programs", it) else it for it in allocators]
    figure = Figure(figsize=(9, 1.1 + 0.36 * len(allocators)), layout="constrained")
    panels = figure.subplots(1, len(PANELS), sharey=True)
    for axes, (metric, title) in zip(panels, PANELS.items(), strict=True):
        rows = [results.ratios("programs", metric, name, baseline) for name in allocators]
        means = [statistics.geometric_mean(ratios.values()) for ratios in rows]
        axes.barh(labels, means, color=colours)
        # One far outlier would squeeze the bars together.
        edge = max(2, 1.1 * max(means))
        for row, (ratios, mean) in enumerate(zip(rows, means, strict=True)):
            for case, ratio in ratios.items():
                marker = ">" if ratio > edge else "x" if case in THREADED else "."
                height = row + (0.17 if case in THREADED else -0.17)
                axes.plot(min(ratio, edge), height, marker, color="#222222", markersize=4)
            axes.annotate(f"{mean:.2f}", (0, row), (4, 0), textcoords="offset points", va="center")
        axes.axvline(1, color="#222222", linewidth=0.6)
        axes.set_title(f"{title} relative to {baseline} (lower is better)", fontsize=10)
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].invert_yaxis()
    figure.supxlabel(LEGEND, fontsize=9)
    save(figure, path)


def thinned(timeline: Timeline) -> Timeline:
    """Keep the highest sample of each stretch, so that no peak is lost."""
    step = math.ceil(len(timeline) / POINTS)
    stretches = (timeline[first : first + step] for first in range(0, len(timeline), step))
    return [*(max(it, key=lambda sample: sample[1]) for it in stretches), timeline[-1]]


def draw_timelines(results: Results, suite: str, path: Path) -> None:
    """A panel for each case, and a line for each allocator."""
    cases, limits = results.timelines[suite], results.allowances(suite)
    columns = min(len(cases), 4)
    rows = math.ceil(len(cases) / columns)
    figure = Figure(figsize=(max(3.2 * columns, 7), 2.1 * rows + 0.9), layout="constrained")
    for index, (case, timelines) in enumerate(cases.items()):
        axes = figure.add_subplot(rows, columns, index + 1)
        for name, timeline in timelines.items():
            seconds, mib = zip(*thinned(timeline), strict=True)
            axes.plot(seconds, mib, label=name, color=LINES.get(name), linewidth=1.2)
        if case in limits:
            axes.axhline(limits[case], label="target", color="#222222", linestyle=":", linewidth=1)
        axes.set_ylim(bottom=0)
        axes.set_title(case, fontsize=10)
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].legend(fontsize=8, frameon=False)
    figure.supxlabel("Seconds", fontsize=9)
    figure.supylabel("Memory held, MiB", fontsize=9)
    save(figure, path)
