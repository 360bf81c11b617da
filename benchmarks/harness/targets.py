"""The project's speed and memory targets, and the verdict of a run on each."""

import re
import statistics
from collections.abc import Callable
from dataclasses import dataclass

from .model import Results
from .programs import ONE_THREAD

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


@dataclass(frozen=True)
class Cases:
    """Those of a suite whose names start with a match of the pattern."""

    suite: str
    label: str = ""
    pattern: str = ""

    def ratios(self, metric: str, baseline: str) -> Figures:
        def figures(results: Results, allocator: str) -> dict[str, float]:
            ratios = results.ratios(self.suite, metric, allocator, baseline)
            return {case: it for case, it in ratios.items() if re.match(self.pattern, case)}

        return figures

    def __str__(self) -> str:
        return f"{self.suite}, {self.label}" if self.label else self.suite


PROGRAMS = Cases("programs")
# The memory of a threaded program depends on how its threads happen to be scheduled.
EIGHT = Cases("programs", "without threads", "|".join(ONE_THREAD))
REDIS = Cases("servers", "Redis", "redis")
PASSED = Cases("micro", "passed between threads", "passed_between_threads")
WRAPPERS = Cases("micro", "1 to 3 wrappers", "wrappers/.*depth:[123]")
MANY_SITES = Cases("micro", "10,000 sites", "sites/.*count:10000")
OTHER_MICRO = Cases(
    "micro", "the rest", f"(?!{PASSED.pattern}|{WRAPPERS.pattern}|{MANY_SITES.pattern})"
)
# `benchmarks/plugin/run allocation` measures these.
VARYING_SIZES = Cases("allocation", "varying sizes", "array|typed|bytes|wrapper")


def mean(allocator: str, cases: Cases, metric: str, baseline: str, limit: float) -> Target:
    what = f"{cases}: mean {metric} / {baseline}"
    return Target(allocator, what, cases.ratios(metric, baseline), limit, by_mean=True)


def each(
    cases: Cases, metric: str, baseline: str, limit: float, allocator: str = "cling"
) -> Target:
    what = f"{cases}: worst {metric} / {baseline}"
    return Target(allocator, what, cases.ratios(metric, baseline), limit)


def added_to_true(results: Results, allocator: str) -> dict[str, float]:
    own, glibc = (results.values("startup", "time", name) for name in (allocator, "glibc"))
    return {case: own[case] - glibc[case] for case in own.keys() & glibc.keys() & {"true"}}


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
    mean("cling", PROGRAMS, "time", "mimalloc", 1.0),
    mean("cling", Cases("small_pages"), "time", "jemalloc", 0.93),
    each(PROGRAMS, "time", "glibc", 1.02),
    mean("cling", EIGHT, "time", "cling:sites=caller", 1.06),
    mean("cling", EIGHT, "rss", "glibc", 1.03),
    each(EIGHT, "rss", "glibc", 1.15),
    each(Cases("cycles"), "time", "glibc", 1.10),
    each(REDIS, "time", "jemalloc", 1.0),
    each(REDIS, "p999", "jemalloc", 1.0),
    each(Cases("servers", "nginx", "nginx"), "time", "jemalloc", 1 / 0.98),
    Target("cling", "startup: ms added to /bin/true", added_to_true, 0.8),
    each(Cases("startup", "python3 -c pass", "python"), "time", "glibc", 1.08),
    each(Cases("startup", "builds", "configure|make"), "time", "glibc", 1.05),
    each(PASSED, "time", "jemalloc", 1.25),
    each(WRAPPERS, "time", "jemalloc", 1.3),
    each(MANY_SITES, "time", "jemalloc", 2.0),
    each(OTHER_MICRO, "time", "jemalloc", 1.5),
    each(Cases("micro"), "time", "scudo", 1.0),
    each(VARYING_SIZES, "time", "plain", 0.95, "plugin"),
    Target("cling", "micro: worst time at scale 10 / scale 1", Results.scaling, 1.5),
    each(Cases("threads"), "rss", "jemalloc", 2.0),
    within_allowance("footprint"),
    within_allowance("soak"),
    Target("cling:huge_pages=0", "latency: calls over 1 ms", slow_calls, 0),
    mean("cling:mode=hardened", EIGHT, "time", "glibc", 1.10),
    mean("cling:mode=hardened", EIGHT, "rss", "glibc", 1.15),
    mean("cling:mode=hardened:zero_on_free=0", EIGHT, "time", "glibc", 1.00),
    mean("cling:mode=hardened:zero_on_free=0", EIGHT, "rss", "glibc", 1.15),
    mean("cling:mode=hardened+quarantine", EIGHT, "time", "glibc", 1.35),
    mean("cling:mode=hardened+quarantine", EIGHT, "rss", "glibc", 1.40),
    mean("cling:mode=quarantine", EIGHT, "time", "glibc", 1.08),
    mean("cling:mode=quarantine", EIGHT, "rss", "glibc", 1.22),
    mean("cling:mode=detect", EIGHT, "time", "memcheck", 0.33),
    mean("cling:mode=detect", EIGHT, "pss", "glibc", 2.0),
    mean("cling:sample=5000", EIGHT, "time", "cling", 1.015),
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
