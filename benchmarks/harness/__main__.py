"""Run allocators side by side, and judge Cling against its targets.

Allocators:
  glibc, jemalloc, mimalloc, tcmalloc, scudo, memcheck (Valgrind)
  jemalloc:OPTIONS with any value of MALLOC_CONF, such as jemalloc:thp:always
  cling, or cling:OPTIONS with any value of CLING_OPTIONS
  hardened, quarantine, hardened+quarantine, detect, refcount (cling:mode=...)
  caller, none (cling:sites=...)
  PATH or PATH:OPTIONS, to preload any library, such as another build of Cling

The status is 1 if a program fails or its output differs from that under glibc.
"""

import argparse
import json
import os
import platform
import re
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import asdict
from functools import cache
from pathlib import Path

from . import rounds, tables, targets
from .allocators import DEFAULT, GLIBC, Allocator, find_allocator
from .errors import BenchmarkError
from .model import Case, Metrics, Results, Settings
from .suites import SUITES


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"bad regular expression: {error}") from error


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "benchmarks/run", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    metrics = sorted({metric for suite in SUITES.values() for metric in suite.tables})
    add = parser.add_argument
    add("-s", "--suites", nargs="+", choices=SUITES, default=SUITES, metavar="SUITE",
        help="%(choices)s (all)")  # fmt: skip
    add("-a", "--allocators", nargs="+", metavar="NAME",
        help=f"for most suites: {' '.join(DEFAULT)}")  # fmt: skip
    add("-w", "--workloads", nargs="+", metavar="NAME", help="only the cases with these names")
    add("-f", "--filter", type=pattern, default="", metavar="REGEX", help="only matching cases")
    add("-r", "--repeats", type=positive, metavar="N", help="runs of each case (5 for most suites)")
    add("-m", "--metrics", nargs="+", choices=metrics, metavar="METRIC",
        help="print only these tables: %(choices)s")  # fmt: skip
    add("-o", "--output", type=Path, metavar="DIR",
        help="for results.json, results.md and charts (results/ in the build tree)")  # fmt: skip
    add("--duration", type=positive, metavar="SECONDS",
        help=f"the length of the soak ({Settings.soak_seconds})")  # fmt: skip
    add("--pss", action="store_true", help="also measure PSS, in an extra run")
    add("--share-core", action="store_true",
        help="run the allocators at once on one core, and compare processor time")  # fmt: skip
    add("--quick", action="store_true", help="shorten what can be shortened; the times mean little")
    add("--add", action="store_true", help="add these runs to those already in results.json")
    add("--reference", type=Path, metavar="DIR",
        help="keep the outputs under glibc here, for later runs without glibc")  # fmt: skip
    return parser.parse_args()


def select_cases(args: argparse.Namespace, settings: Settings) -> dict[str, list[Case]]:
    selected = [
        (suite, case)
        for suite in args.suites
        for case in SUITES[suite].cases(settings)
        if args.filter.search(case.name) and (not args.workloads or case.name in args.workloads)
    ]
    unknown = set(args.workloads or []) - {case.name for _, case in selected}
    if unknown or not selected:
        raise BenchmarkError(f"no case matches {', '.join(unknown) or args.filter.pattern}")
    return {suite: [case for it, case in selected if it == suite] for suite, _ in selected}


def run_suite(
    name: str, cases: list[Case], allocators: list[Allocator], args: argparse.Namespace
) -> Iterator[tuple[Case, rounds.Runs]]:
    suite = SUITES[name]
    variants = [Allocator(it, options=f"sites={it}") for it in suite.variants]
    repeats = 1 if variants else args.repeats or suite.repeats
    if suite.is_concurrent:
        yield from zip(cases, rounds.all_at_once(cases, allocators, repeats), strict=True)
        return
    for case in cases:
        if sys.stderr.isatty():
            print(f"{name}: {case.name}", file=sys.stderr)
        arrange = rounds.on_one_core if args.share_core and case.is_one_thread else rounds.in_turn
        yield case, arrange(case, variants or allocators, repeats)


def expected_output(case: Case, outputs: dict[Allocator, bytes], folder: Path) -> bytes:
    path = folder / case.name
    if GLIBC in outputs or not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        path.write_bytes(outputs[GLIBC] if GLIBC in outputs else case.run(GLIBC).output)
    return path.read_bytes()


def collect(case: Case, runs: rounds.Runs, reference: Path) -> dict[str, list[Metrics]]:
    samples: dict[str, list[Metrics]] = {}
    outputs = []
    for allocator, run in runs:
        samples.setdefault(allocator.name, []).append(run.metrics)
        outputs.append((allocator, run.output))
    if case.checks_output:
        expected = expected_output(case, dict(outputs), reference)
        for allocator, output in outputs:
            if output != expected:
                raise BenchmarkError(f"the output of {case.name} changes under {allocator.name}")
    return samples


def describe_machine() -> dict[str, object]:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {
        "processor": processor and processor[1],
        "cores": len(os.sched_getaffinity(0)),
        "kernel": platform.release(),
        "glibc": platform.libc_ver()[1],
    }


def report(results: Results, folder: Path, metrics: list[str] | None) -> None:
    verdicts = targets.verdicts(results)
    document = {
        "machine": describe_machine(),
        "suites": results.suites,
        "targets": [asdict(verdict) for verdict in verdicts],
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "results.json").write_text(json.dumps(document, indent=1) + "\n")
    (folder / "results.md").write_text(tables.markdown(results, verdicts, None))
    compares_programs = "programs" in results.suites and len(results.allocators("programs")) > 1
    if compares_programs or results.timelines:
        # Matplotlib takes longer to load than many runs take.
        from . import chart

        if compares_programs:
            chart.draw(results, folder / "chart.svg")
        for suite in results.timelines:
            chart.draw_timelines(results, suite, folder / f"{suite}.svg")
    print(tables.markdown(results, verdicts, metrics))
    print(f"The results are in {folder}", file=sys.stderr)


def main() -> None:
    args = parse_arguments()
    build = Path(os.environ["CLING_BUILD"]).resolve()
    folder = args.output or build / "results"
    find = cache(find_allocator)
    soak_seconds = args.duration or (2 if args.quick else Settings.soak_seconds)
    results = Results()
    if args.add and (folder / "results.json").exists():
        results = Results(json.loads((folder / "results.json").read_text())["suites"])
    allocators = {
        suite: [find(name, build) for name in dict.fromkeys(args.allocators or it.allocators)]
        for suite, it in SUITES.items()
        if suite in args.suites
    }
    with tempfile.TemporaryDirectory() as scratch:
        settings = Settings(build, Path(scratch), args.pss, args.quick, soak_seconds)
        if not settings.program("measure").exists():
            raise BenchmarkError(f"build the target `benchmarks` in {build} first")
        reference = args.reference or settings.scratch / "reference"
        for suite, cases in select_cases(args, settings).items():
            for case, runs in run_suite(suite, cases, allocators[suite], args):
                results.add(suite, case.name, collect(case, runs, reference))
                for allocator, run in runs:
                    if run.timeline:
                        results.add_timeline(suite, case.name, allocator.name, run.timeline)
    report(results, folder, args.metrics)


try:
    main()
except BenchmarkError as error:
    sys.exit(f"benchmarks: {error}")
