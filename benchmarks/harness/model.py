"""What the suites, the runner and the reports share."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from .allocators import Allocator

Metrics = dict[str, float]
# Pairs of seconds and MiB.
Timeline = list[tuple[float, float]]
# By case, then by allocator.
Samples = dict[str, dict[str, list[Metrics]]]


@dataclass(frozen=True)
class Settings:
    build: Path
    scratch: Path
    pss: bool = False
    quick: bool = False
    soak_seconds: int = 600

    def program(self, name: str) -> Path:
        return self.build / "benchmarks" / name


@dataclass(frozen=True)
class Run:
    metrics: Metrics
    output: bytes = b""
    timeline: Timeline = field(default_factory=list)


@dataclass(frozen=True)
class Case:
    name: str
    run: Callable[[Allocator], Run]
    checks_output: bool = False
    # Whether its processor time stands for its time.
    is_one_thread: bool = False


def summarise(samples: list[Metrics], metric: str) -> float:
    """Noise only adds time, so the fastest run counts, unless all runs had the same noise."""
    values = [sample[metric] for sample in samples]
    if metric not in ("time", "cpu"):
        return statistics.median(values)
    return statistics.mean(values) if "shared_core" in samples[0] else min(values)


@dataclass
class Results:
    """The samples of each suite."""

    suites: dict[str, Samples] = field(default_factory=dict)
    # By suite, case and allocator, from the last round. Only the charts keep them.
    timelines: dict[str, dict[str, dict[str, Timeline]]] = field(default_factory=dict)

    def add(self, suite: str, case: str, samples: dict[str, list[Metrics]]) -> None:
        known = self.suites.setdefault(suite, {}).setdefault(case, {})
        for allocator, runs in samples.items():
            known.setdefault(allocator, []).extend(runs)

    def add_timeline(self, suite: str, case: str, allocator: str, timeline: Timeline) -> None:
        self.timelines.setdefault(suite, {}).setdefault(case, {})[allocator] = timeline

    def values(self, suite: str, metric: str, allocator: str) -> dict[str, float]:
        """One figure per case."""
        return {
            case: summarise(samples[allocator], metric)
            for case, samples in self.suites.get(suite, {}).items()
            if allocator in samples and metric in samples[allocator][0]
        }

    def ratios(self, suite: str, metric: str, allocator: str, baseline: str) -> dict[str, float]:
        base = self.values(suite, metric, baseline)
        values = self.values(suite, metric, allocator)
        return {case: value / base[case] for case, value in values.items() if base.get(case)}

    def allowances(self, suite: str) -> dict[str, float]:
        """The memory that Cling may hold in each case, if both peers ran it."""
        glibc, jemalloc = (self.values(suite, "held", name) for name in ("glibc", "jemalloc"))
        return {it: 1.25 * min(glibc[it], jemalloc[it]) + 24 for it in glibc if it in jemalloc}

    def scaling(self, allocator: str) -> dict[str, float]:
        """Each microbenchmark's cost at ten times the scale, relative to its cost at one."""
        times = self.values("micro", "time", allocator)
        pairs = {case: case.replace("/scale:10", "/scale:1") for case in times}
        return {
            large.replace("/scale:10", ""): times[large] / times[small]
            for large, small in pairs.items()
            if large != small and small in times
        }

    def huge_page_cases(self, suite: str, allocator: str) -> list[str]:
        """The cases in which any run was seen to have a huge page."""
        return [
            case
            for case, samples in self.suites[suite].items()
            if any(sample.get("huge_pages") for sample in samples.get(allocator, []))
        ]

    def allocators(self, suite: str) -> list[str]:
        return list(dict.fromkeys(name for case in self.suites[suite].values() for name in case))
