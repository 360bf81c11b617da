"""How well the pools keep the real programs' objects apart. docs/sites.md gives the method."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import partial

from .allocators import Allocator
from .inputs import WORKLOADS
from .model import Case, Metrics, Run, Settings
from .process import measure
from .programs import ONE_THREAD, Workload

Chain = tuple[int, ...]


@dataclass(frozen=True)
class Tally:
    """The allocations with one pool and one call stack, as benchmarks/isolation records them."""

    # Negative if Cling marks the pool as unresolved.
    pool: int
    count: int
    smallest: int
    largest: int
    # How many functions of the stack, from the innermost, were seen to return the object.
    returns: int
    stack: list[int]

    def chains(self) -> list[Chain]:
        return [tuple(self.stack[:length]) for length in range(1, len(self.stack) + 1)]


def origins(tallies: list[Tally]) -> list[Chain]:
    """Each stack, up to the first call that has one size or whose function keeps the object."""
    returning = {address for tally in tallies for address in tally.stack[: tally.returns]}
    sizes: dict[Chain, set[int]] = defaultdict(set)
    for tally in tallies:
        for chain in tally.chains():
            sizes[chain] |= {tally.smallest, tally.largest}

    def origin(chains: list[Chain]) -> Chain:
        ends = (chain for chain in chains if len(sizes[chain]) == 1 or chain[-1] not in returning)
        return next(ends, chains[-1])

    return [origin(tally.chains()) for tally in tallies]


def judge(tallies: list[Tally]) -> Metrics:
    counts: Counter[int] = Counter()
    members: dict[int, set[Chain]] = defaultdict(set)
    for tally, origin in zip(tallies, origins(tallies), strict=True):
        counts[tally.pool] += tally.count
        members[tally.pool].add(origin)
    mixed = [pool for pool in members if len(members[pool]) > 1]
    every_origin = set().union(*members.values())
    sharing = set().union(*(members[pool] for pool in mixed))
    unmarked = set().union(*(members[pool] for pool in mixed if pool > 0))
    return {
        "pools": len(counts),
        "largest": 100 * max(counts.values()) / counts.total(),
        "mixed": 100 * sum(counts[pool] for pool in mixed) / counts.total(),
        "origins": len(every_origin),
        "sharing": len(sharing),
        "unmarked": len(unmarked),
    }


def run(settings: Settings, workload: Workload, allocator: Allocator) -> Run:
    record = settings.scratch / "probe.json"
    record.unlink(missing_ok=True)
    probe = replace(allocator, library=settings.program("libisolation_probe.so"))
    variables = workload.variables | {"PROBE_OUTPUT": str(record)}
    output = measure(settings, probe, workload.command.split(), variables, WORKLOADS).output
    with record.open() as lines:
        return Run(judge([Tally(**json.loads(line)) for line in lines]), output)


def cases(settings: Settings) -> list[Case]:
    return [Case(name, partial(run, settings, it), True) for name, it in ONE_THREAD.items()]
