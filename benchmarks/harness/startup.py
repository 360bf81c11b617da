"""Short processes, alone and by the hundred. A time runs from the spawn to the exit."""

import os
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

from . import inputs
from .allocators import ENVIRONMENT, Allocator
from .errors import BenchmarkError
from .model import Case, Run, Settings
from .process import Command, measure


def alone(settings: Settings, command: list[str], count: int, allocator: Allocator) -> Run:
    # Sampling would show in so short a time, so it gets a run of its own.
    huge_pages = measure(settings, allocator, command).metrics["huge_pages"]
    command = [*allocator.launcher, *command]
    environment = ENVIRONMENT | allocator.variables
    times = []
    for _ in range(count):
        start = time.perf_counter()
        _, status = os.waitpid(os.posix_spawnp(command[0], command, environment), 0)
        times.append(time.perf_counter() - start)
        if status != 0:
            raise BenchmarkError(f"{command[0]} failed under {allocator.name}")
    return Run({"time": 1000 * statistics.median(times), "huge_pages": huge_pages})


def build(settings: Settings, command: Command, product: str, allocator: Allocator) -> Run:
    """Run in an empty folder. Every process that the command starts inherits the allocator."""
    with tempfile.TemporaryDirectory(dir=settings.scratch) as folder:
        run = measure(settings, allocator, command, cwd=Path(folder))
        made = Path(folder, product).read_bytes()
    times = {metric: 1000 * run.metrics[metric] for metric in ("time", "cpu")}
    return Run(times | {"huge_pages": run.metrics["huge_pages"]}, run.output + made)


def configure(settings: Settings, allocator: Allocator) -> Run:
    sources = inputs.generated(settings, inputs.configure_script)
    return build(settings, [sources / "configure"], "config.h", allocator)


def make(settings: Settings, allocator: Allocator) -> Run:
    sources = inputs.generated(settings, inputs.small_sources)
    command: Command = ["make", "-sj4", "-f", sources / "small_files.mk", f"VPATH={sources}"]
    return build(settings, [*command, "CFLAGS=-O2"], "step0.o", allocator)


def cases(settings: Settings) -> list[Case]:
    count = 1 if settings.quick else 20
    return [
        Case("true", partial(alone, settings, ["/bin/true"], 5 * count)),
        Case("python", partial(alone, settings, ["/usr/bin/python3", "-c", "pass"], count)),
        Case("configure", partial(configure, settings), checks_output=True, is_one_thread=True),
        Case("make", partial(make, settings), checks_output=True),
    ]
