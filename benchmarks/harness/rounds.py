"""Ways to give every allocator the same conditions."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain

from .allocators import Allocator
from .model import Case, Run

Runs = list[tuple[Allocator, Run]]


def in_turn(case: Case, allocators: list[Allocator], repeats: int) -> Runs:
    """Each round starts with the next allocator, so drift favours none."""
    runs: Runs = []
    for repeat in range(repeats):
        first = repeat % len(allocators)
        runs += ((it, case.run(it)) for it in allocators[first:] + allocators[:first])
    return runs


def all_at_once(cases: list[Case], allocators: list[Allocator], repeats: int) -> list[Runs]:
    """For cases that mostly wait. The result has the runs of each."""
    runs: list[Runs] = [[] for _ in cases]
    for _ in range(repeats):
        with ThreadPoolExecutor(len(cases) * len(allocators)) as pool:
            started = [pool.map(case.run, allocators) for case in cases]
            for finished, results in zip(runs, started, strict=True):
                finished.extend(zip(allocators, results, strict=True))
    return runs


def on_one_core(case: Case, allocators: list[Allocator], repeats: int) -> Runs:
    """The kernel interleaves a round's runs every few milliseconds. Each core takes some rounds."""

    def run(core: int, allocator: Allocator) -> tuple[Allocator, Run]:
        os.sched_setaffinity(0, [core])
        result = case.run(allocator)
        time = result.metrics.get("cpu", result.metrics["time"])
        return allocator, Run(result.metrics | {"time": time, "shared_core": 1}, result.output)

    def rounds(index: int) -> Runs:
        runs: Runs = []
        with ThreadPoolExecutor(len(allocators)) as pool:
            for _ in range(index, repeats, len(cores)):
                runs += pool.map(partial(run, cores[index]), allocators)
        return runs

    cores = sorted(os.sched_getaffinity(0))
    with ThreadPoolExecutor(len(cores)) as pool:
        return list(chain.from_iterable(pool.map(rounds, range(len(cores)))))
