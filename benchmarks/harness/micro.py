"""The programs of benchmarks/micro. Each microbenchmark gets a process, and so a fresh heap."""

import json
from functools import partial

from .allocators import Allocator
from .model import Case, Run, Settings
from .process import measure, output_of


def run(settings: Settings, name: str, allocator: Allocator) -> Run:
    flags = [
        f"--benchmark_filter=^{name}$",
        f"--benchmark_min_time={0.001 if settings.quick else 0.08}",
        "--benchmark_format=json",
    ]
    whole = measure(settings, allocator, [settings.program("microbenchmarks"), *flags])
    (result,) = json.loads(whole.output)["benchmarks"]
    memory = {metric: whole.metrics[metric] for metric in ("rss", "huge_pages")}
    return Run({"time": result["cpu_time"]} | memory)


def cases(settings: Settings) -> list[Case]:
    names = output_of([settings.program("microbenchmarks"), "--benchmark_list_tests"]).decode()
    return [
        Case(
            name.removesuffix("/process_time"),
            partial(run, settings, name),
            is_one_thread=not name.endswith("/process_time"),
        )
        for name in names.split()
    ]


def thread_cases(settings: Settings) -> list[Case]:
    command = [settings.program("many_threads")]
    return [Case("1000x200", partial(measure, settings, command=command))]
