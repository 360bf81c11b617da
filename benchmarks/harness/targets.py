"""The project's speed and memory targets, and the verdict of a run on each."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass

from .model import Results

# Gives one figure per case, or none if the run lacks a suite or an allocator that it needs.
Figures = Callable[[Results, str], dict[str, float]]


@dataclass(frozen=True)
class Target:
    allocator: str
    what: str
    figures: Figures
    limit: float
    by_mean: bool = False


@dataclass(frozen=True)
class Verdict:
    allocator: str
    target: str
    limit: float
    measured: float
    met: bool
    detail: str


def ratio(suite: str, metric: str, baseline: str) -> Figures:
    return lambda results, allocator: results.ratios(suite, metric, allocator, baseline)


def mean(allocator: str, metric: str, baseline: str, limit: float) -> Target:
    what = f"programs: mean {metric} / {baseline}"
    return Target(allocator, what, ratio("programs", metric, baseline), limit, by_mean=True)


def each(suite: str, metric: str, baseline: str, limit: float) -> Target:
    what = f"{suite}: worst {metric} / {baseline}"
    return Target("cling", what, ratio(suite, metric, baseline), limit)


def added_to_true(results: Results, allocator: str) -> dict[str, float]:
    own, glibc = (results.values("startup", "time", name) for name in (allocator, "glibc"))
    return {case: own[case] - glibc[case] for case in own.keys() & glibc.keys() & {"true"}}


def python_startup(results: Results, allocator: str) -> dict[str, float]:
    ratios = results.ratios("startup", "time", allocator, "glibc")
    return {case: ratios[case] for case in ratios.keys() & {"python"}}


def sharing(results: Results, allocator: str) -> dict[str, float]:
    shared, origins = (results.values("isolation", it, allocator) for it in ("sharing", "origins"))
    return {"all": 100 * sum(shared.values()) / sum(origins.values())} if origins else {}


def within_allowance(suite: str) -> Target:
    def figures(results: Results, allocator: str) -> dict[str, float]:
        held, limits = results.values(suite, "held", allocator), results.allowances(suite)
        return {case: held[case] / limits[case] for case in held if case in limits}

    return Target("cling", f"{suite}: worst memory / (1.25 x better peer + 24 MiB)", figures, 1.0)


def slow_calls(results: Results, allocator: str) -> dict[str, float]:
    return results.values("latency", "slow", allocator)


TARGETS = [
    Target("unwind", "isolation: % of origins that share a pool", sharing, 2.0),
    mean("cling", "time", "jemalloc", 0.97),
    mean("cling", "time", "cling:sites=caller", 1.06),
    mean("cling", "rss", "glibc", 1.03),
    each("programs", "rss", "glibc", 1.15),
    each("programs", "time", "glibc", 1.10),
    each("cycles", "time", "glibc", 1.10),
    each("servers", "time", "jemalloc", 1 / 0.98),
    Target("cling", "startup: ms added to /bin/true", added_to_true, 0.8),
    Target("cling", "startup: python time / glibc", python_startup, 1.15),
    each("micro", "time", "jemalloc", 1.5),
    each("micro", "time", "scudo", 1.0),
    Target("cling", "micro: worst time at scale 10 / scale 1", Results.scaling, 1.5),
    each("threads", "rss", "jemalloc", 2.0),
    within_allowance("footprint"),
    within_allowance("soak"),
    Target("cling:huge_pages=0", "latency: calls over 1 ms", slow_calls, 0),
    mean("cling:mode=hardened", "time", "glibc", 1.05),
    mean("cling:mode=hardened", "rss", "glibc", 1.30),
    mean("cling:mode=quarantine", "time", "glibc", 1.25),
    mean("cling:mode=quarantine", "rss", "glibc", 1.50),
    mean("cling:mode=detect", "time", "memcheck", 0.5),
    mean("cling:mode=detect", "pss", "glibc", 2.0),
    mean("cling:sample=5000", "time", "cling", 1.02),
]


def judge(target: Target, figures: dict[str, float]) -> Verdict:
    if target.by_mean:
        measured = statistics.geometric_mean(figures.values())
        detail = f"over {len(figures)} cases"
    else:
        worst = max(figures, key=lambda case: figures[case])
        within = sum(value <= target.limit for value in figures.values())
        measured, detail = figures[worst], f"{worst}; {within} of {len(figures)} within"
    met = measured <= target.limit
    return Verdict(target.allocator, target.what, target.limit, measured, met, detail)


def verdicts(results: Results) -> list[Verdict]:
    measured = ((target, target.figures(results, target.allocator)) for target in TARGETS)
    return [judge(target, figures) for target, figures in measured if figures]
