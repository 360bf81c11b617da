"""The results as Markdown tables."""

import statistics
from collections.abc import Iterator, Sequence

from tabulate import tabulate

from .allocators import PEERS
from .model import Results
from .programs import ONE_THREAD, THREADED
from .suites import SUITES
from .targets import Verdict


def number(value: float) -> str:
    return f"{value:.0f}" if value >= 99.95 or float(value).is_integer() else f"{value:#.3g}"


def table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return f"### {title}\n\n{tabulate(rows, header, tablefmt='github', disable_numparse=True)}\n"


def by_case(columns: dict[str, dict[str, str]]) -> list[list[str]]:
    cases = max(columns.values(), key=len)
    return [[case, *(column.get(case, "") for column in columns.values())] for case in cases]


def absolute(values: dict[str, float]) -> dict[str, str]:
    return {case: number(value) for case, value in values.items()}


def relative(ratios: dict[str, float]) -> dict[str, str]:
    if len(ratios) > 1 and all(ratios.values()):
        means = {"geometric mean": statistics.geometric_mean(ratios.values())}
        alone = [ratio for case, ratio in ratios.items() if case in ONE_THREAD]
        if alone and ratios.keys() & THREADED.keys():
            means["the same, without threads"] = statistics.geometric_mean(alone)
        ratios = ratios | means
    return {case: f"{ratio:.2f}x" for case, ratio in ratios.items()}


def against_allowances(results: Results, suite: str) -> dict[str, dict[str, str]]:
    """A column for the target, and a mark on each figure above it but for the peers'."""
    limits = results.allowances(suite)
    columns = {
        name: {
            case: number(value) + (" MISSED" if value > limits.get(case, value) else "")
            for case, value in results.values(suite, "held", name).items()
        }
        for name in results.allocators(suite)
        if name != "glibc" and name not in PEERS
    }
    return columns | {"target": absolute(limits)} if limits else {}


def huge_page_note(results: Results, suite: str) -> str:
    users, others = [], []
    for name in results.allocators(suite):
        measured = results.values(suite, "huge_pages", name)
        if cases := results.huge_page_cases(suite, name):
            users.append(f"{name} ({len(cases)} of {len(measured)} cases)")
        elif measured:
            others.append(name)
    lists = {"Huge pages": users, "No huge pages": others}
    note = " ".join(f"{label}: {', '.join(names)}." for label, names in lists.items() if names)
    return note and f"\n{note}\n"


def suite_tables(results: Results, suite: str, metrics: Sequence[str] | None) -> Iterator[str]:
    allocators, baseline = results.allocators(suite), SUITES[suite].baseline
    note = huge_page_note(results, suite)
    for metric, title in SUITES[suite].tables.items():
        columns = {
            name: relative(results.ratios(suite, metric, name, baseline))
            if baseline in allocators and name != baseline
            else absolute(results.values(suite, metric, name))
            for name in allocators
        }
        if metric == "held":
            columns |= against_allowances(results, suite)
        if any(columns.values()) and (metrics is None or metric in metrics):
            yield table(f"{suite}: {title}", ["", *columns], by_case(columns)) + note
    if suite == "micro" and results.scaling(allocators[0]):
        rows = by_case({name: relative(results.scaling(name)) for name in allocators})
        yield table("micro: time at scale 10, relative to scale 1", ["", *allocators], rows) + note


def markdown(results: Results, verdicts: list[Verdict], metrics: Sequence[str] | None) -> str:
    parts = [part for suite in results.suites for part in suite_tables(results, suite, metrics)]
    return "\n".join([*parts, verdict_table(verdicts)] if verdicts else parts)


def verdict_table(verdicts: list[Verdict]) -> str:
    header = ["Allocator", "Target", "At most", "Measured", "Verdict", ""]
    rows = [
        [
            verdict.allocator,
            verdict.target,
            f"{verdict.limit:.2f}",
            f"{verdict.measured:.3f}",
            "met" if verdict.met else "MISSED",
            verdict.detail,
        ]
        for verdict in verdicts
    ]
    return table("Targets", header, rows)
