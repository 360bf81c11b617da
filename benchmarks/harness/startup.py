"""The time from spawning a process that does nothing to its exit."""

import os
import statistics
import time
from functools import partial

from .allocators import ENVIRONMENT, Allocator
from .errors import BenchmarkError
from .model import Case, Run, Settings


def run(command: list[str], count: int, allocator: Allocator) -> Run:
    command = [*allocator.launcher, *command]
    environment = ENVIRONMENT | allocator.variables
    times = []
    for _ in range(count):
        start = time.perf_counter()
        _, status = os.waitpid(os.posix_spawnp(command[0], command, environment), 0)
        times.append(time.perf_counter() - start)
        if status != 0:
            raise BenchmarkError(f"{command[0]} failed under {allocator.name}")
    return Run({"time": 1000 * statistics.median(times)})


def cases(settings: Settings) -> list[Case]:
    count = 1 if settings.quick else 20
    return [
        Case("true", partial(run, ["/bin/true"], 5 * count)),
        Case("python", partial(run, ["/usr/bin/python3", "-c", "pass"], count)),
    ]
