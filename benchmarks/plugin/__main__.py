"""Compare programs built with and without the Clang plugin. All of them run on Cling.

  allocation  the time of malloc and free, by pool ID and by return address
  compile     the compiler's time, with and without the plugin
  types       the share of allocation calls, and of allocations, that got a type
  refcount    time and peak RSS, with and without reference counting
  check       the same, with accesses checked too
  modes       pool, refcount and quarantine side by side: time, peak RSS and the longest pause

The status is 1 if a program fails or the plugin changes its output.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from harness import tables, targets
from harness.allocators import GLIBC
from harness.errors import BenchmarkError
from harness.model import Metrics, Results, Settings
from harness.process import Command, measure, output_of
from tabulate import tabulate

HERE = Path(__file__).resolve().parent / "programs"
DUKTAPE = Path("/usr/share/duktape")
GOOGLETEST = Path("/usr/src/googletest/googletest")

# The first source is the large one.
PROGRAMS = {
    "duktape": [DUKTAPE / "duktape.c", HERE / "run_script.c"],
    "json": [HERE / "json.cpp"],
    "googletest": [GOOGLETEST / "src/gtest-all.cc", HERE / "many_tests.cpp"],
    "allocate": [HERE / "allocate.cpp"],
    "pauses": [HERE / "pauses.c"],
}
REAL_PROGRAMS = ["duktape", "json", "googletest"]
WORKLOADS: dict[str, tuple[str, Command]] = {
    "duktape objects": ("duktape", [HERE / "objects.js", "6"]),
    "duktape text": ("duktape", [HERE / "text.js", "6"]),
    "json parse": ("json", ["parse", "6"]),
    "json edit": ("json", ["edit", "6"]),
    "googletest": ("googletest", ["40000"]),
}
PAIRS = 30_000_000
# The variant that each mode runs. The first is what the others are compared with.
MODES = {"pool": "plugin", "refcount": "refcount", "quarantine": "plugin"}
LIVE_MIB = [128, 1024]

Rows = list[list[object]]


@dataclass(frozen=True)
class Bench:
    settings: Settings
    clang: int
    repeats: int
    pattern: str
    # What the targets judge.
    results: Results = field(default_factory=Results)

    @property
    def plugin(self) -> Path:
        return self.settings.build / f"lib/cling-malloc/clang-{self.clang}/cling-plugin.so"

    def compiler(self, program: str, variant: str) -> Command:
        """A variant is `plain`, `plugin`, or an argument for the plugin."""
        driver = "clang" if PROGRAMS[program][0].suffix == ".c" else "clang++"
        words = [f"{driver}-{self.clang}", "-O2", f"-I{DUKTAPE}", f"-I{GOOGLETEST}"]
        if variant != "plain":
            words.append(f"-fplugin={self.plugin}")
        if variant not in ("plain", "plugin"):
            words.append(f"-fplugin-arg-cling-{variant}")
        return words

    def build(self, program: str, variant: str) -> Path:
        output = self.settings.program(f"plugin/clang-{self.clang}/{program}-{variant}")
        inputs = PROGRAMS[program] + ([] if variant == "plain" else [self.plugin])
        if not output.exists() or any(it.stat().st_mtime > output.stat().st_mtime for it in inputs):
            output.parent.mkdir(parents=True, exist_ok=True)
            folder = self.settings.build / "lib"
            link = [f"-L{folder}", f"-Wl,-rpath,{folder}", "-lcling", "-lm", "-pthread"]
            output_of([*self.compiler(program, variant), *PROGRAMS[program], *link, "-o", output])
        return output

    def wants(self, name: str) -> bool:
        return self.pattern in name

    def compare(self, *commands: Command) -> list[Metrics]:
        """They take turns. Noise only adds time, so the fastest run stands for a time."""
        runs = [
            measure(self.settings, GLIBC, command)
            for _ in range(self.repeats)
            for command in commands
        ]
        if len({run.output for run in runs}) != 1:
            raise BenchmarkError(f"the builds of {commands[0]} differ in their output")
        return [
            {
                "cpu": min(run.metrics["cpu"] for run in runs[turn :: len(commands)]),
                "rss": statistics.median(run.metrics["rss"] for run in runs[turn :: len(commands)]),
            }
            for turn in range(len(commands))
        ]

    def in_mode(self, mode: str, program: str) -> Command:
        return ["env", f"CLING_OPTIONS=mode={mode}", self.build(program, MODES[mode])]


def allocation(bench: Bench) -> Rows:
    rows: Rows = [["ns per malloc and free", "by return address", "by ID", "ratio"]]
    for way in filter(bench.wants, ["malloc", "new", "array", "typed", "bytes", "wrapper"]):
        plain, by_id = (
            [str(bench.build("allocate", variant)), way, str(PAIRS // 100)]
            for variant in ("plain", "plugin")
        )
        before, after = (it["cpu"] / PAIRS * 1e9 for it in bench.compare(plain, by_id))
        rows.append([way, before, after, after / before])
        bench.results.add(
            "allocation", way, {"plain": [{"time": before}], "plugin": [{"time": after}]}
        )
    return rows


def compile_time(bench: Bench) -> Rows:
    rows: Rows = [["CPU seconds at -O2", "plain", "plugin", "ratio"]]
    for program in filter(bench.wants, REAL_PROGRAMS):
        job: Command = ["-c", PROGRAMS[program][0], "-o", os.devnull]
        plain, plugin = ([*bench.compiler(program, it), *job] for it in ("plain", "plugin"))
        before, after = (it["cpu"] for it in bench.compare(plain, plugin))
        rows.append([program, before, after, after / before])
    return rows


def types(bench: Bench) -> Rows:
    rows: Rows = [["Workload", "calls", "typed, %", "allocations", "typed, %"]]
    profile = bench.settings.scratch / "profile.json"
    for name in filter(bench.wants, WORKLOADS):
        program, arguments = WORKLOADS[name]
        remarks = subprocess.run(
            [*bench.compiler(program, "plugin"), "-O0", "-Rpass=cling", "-c", *PROGRAMS[program]],
            cwd=bench.settings.scratch,
            capture_output=True,
            text=True,
            check=True,
        ).stderr
        typed = re.findall(r"remark: pooled by type '(.*)' \[", remarks)
        calls = remarks.count("remark: pooled by ")
        command = [bench.build(program, "plugin"), *arguments]
        measure(bench.settings, GLIBC, command, {"CLING_OPTIONS": f"profile='{profile}'"})
        pools = json.loads(profile.read_text())["pools"]
        total = sum(pool["allocations"] for pool in pools)
        by_type = [pool for pool in pools if pool["kind"] == "named" and pool["name"] in typed]
        share = sum(pool["allocations"] for pool in by_type) / total
        rows.append([name, calls, 100 * len(typed) / calls, total, 100 * share])
    return rows


def counting(bench: Bench, variant: str) -> Rows:
    rows: Rows = [["Workload", "plain, s", "time ratio", "plain, MiB", "peak RSS ratio"]]
    times, sizes = [], []
    for name in filter(bench.wants, WORKLOADS):
        program, arguments = WORKLOADS[name]
        plain, counted = ([bench.build(program, it), *arguments] for it in ("plugin", variant))
        before, after = bench.compare(plain, counted)
        times.append(after["cpu"] / before["cpu"])
        sizes.append(after["rss"] / before["rss"])
        rows.append([name, before["cpu"], times[-1], before["rss"], sizes[-1]])
    if times:
        mean = statistics.geometric_mean
        rows.append(["geometric mean", None, mean(times), None, mean(sizes)])
    return rows


def mode_costs(bench: Bench) -> Rows:
    others = list(MODES)[1:]
    titles = [f"{mode}, {what}" for what in ("time", "RSS") for mode in others]
    rows: Rows = [["Workload", "pool, s", "pool, MiB", *titles]]
    ratios = []
    for name in filter(bench.wants, WORKLOADS):
        program, arguments = WORKLOADS[name]
        pool, *rest = bench.compare(*([*bench.in_mode(it, program), *arguments] for it in MODES))
        ratios.append([it[metric] / pool[metric] for metric in ("cpu", "rss") for it in rest])
        rows.append([name, pool["cpu"], pool["rss"], *ratios[-1]])
    if ratios:
        means = map(statistics.geometric_mean, zip(*ratios, strict=True))
        rows.append(["geometric mean", None, None, *means])
    return rows


def mode_pauses(bench: Bench) -> Rows:
    rows: Rows = [["Live heap", "Mode", "longest pause, ms", "longest step, ms", "s", "MiB"]]
    for size in LIVE_MIB:
        name = f"pauses, {size} MiB"
        for mode in MODES if bench.wants(name) else []:
            run = measure(bench.settings, GLIBC, [*bench.in_mode(mode, "pauses"), str(size)])
            pause, step = map(float, run.output.split())
            rows.append([name, mode, pause, step, run.metrics["cpu"], run.metrics["rss"]])
    return rows


# Each gives one or more tables.
SUITES: dict[str, list[Callable[[Bench], Rows]]] = {
    "allocation": [allocation],
    "compile": [compile_time],
    "types": [types],
    "refcount": [lambda bench: counting(bench, "refcount")],
    "check": [lambda bench: counting(bench, "refcount-check")],
    "modes": [mode_costs, mode_pauses],
}


def main() -> None:
    parser = argparse.ArgumentParser(
        "benchmarks/plugin/run",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("suites", nargs="+", choices=SUITES, metavar="SUITE")
    add("-c", "--clang", type=int, default=19, metavar="N", help="Clang's major version (19)")
    add("-r", "--repeats", type=int, default=5, metavar="N", help="runs of each case (5)")
    add("-f", "--filter", default="", metavar="TEXT", help="only cases with this in their name")
    args = parser.parse_args()
    if args.repeats < 1:
        parser.error("--repeats must be at least 1")
    with tempfile.TemporaryDirectory() as scratch:
        settings = Settings(Path(os.environ["CLING_BUILD"]).resolve(), Path(scratch))
        bench = Bench(settings, args.clang, args.repeats, args.filter)
        for needed in (bench.plugin, settings.program("measure")):
            if not needed.exists():
                raise BenchmarkError(f"{needed} has not been built")
        for suite in args.suites:
            filled = [rows for table in SUITES[suite] if len(rows := table(bench)) > 1]
            if not filled:
                raise BenchmarkError(f"no case of {suite} matches '{args.filter}'")
            for rows in filled:
                print(tabulate(rows, "firstrow", "github", floatfmt=".2f"), end="\n\n")
        if verdicts := targets.verdicts(bench.results):
            print(tables.verdict_table(verdicts))


try:
    main()
except BenchmarkError as error:
    sys.exit(f"benchmarks: {error}")
