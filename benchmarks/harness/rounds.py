"""Two ways to give every allocator the same conditions."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain

from .allocators import Allocator
from .model import Case, Run

Runs = Iterator[tuple[Allocator, Run]]


def in_turn(case: Case, allocators: list[Allocator], repeats: int) -> Runs:
    """Each round starts with the next allocator, so drift favours none."""
    for repeat in range(repeats):
        first = repeat % len(allocators)
        for allocator in allocators[first:] + allocators[:first]:
            yield allocator, case.run(allocator)


def on_one_core(case: Case, allocators: list[Allocator], repeats: int) -> Runs:
    """The kernel interleaves a round's runs every few milliseconds. Each core takes some rounds."""

    def run(core: int, allocator: Allocator) -> tuple[Allocator, Run]:
        os.sched_setaffinity(0, [core])
        result = case.run(allocator)
        time = result.metrics.get("cpu", result.metrics["time"])
        return allocator, Run(result.metrics | {"time": time, "shared_core": 1}, result.output)

    def rounds(index: int) -> list[tuple[Allocator, Run]]:
        runs: list[tuple[Allocator, Run]] = []
        with ThreadPoolExecutor(len(allocators)) as pool:
            for _ in range(index, repeats, len(cores)):
                runs += pool.map(partial(run, cores[index]), allocators)
        return runs

    cores = sorted(os.sched_getaffinity(0))
    with ThreadPoolExecutor(len(cores)) as pool:
        yield from chain.from_iterable(pool.map(rounds, range(len(cores))))
