"""The list of suites."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from . import footprint, isolation, micro, programs, servers, soak, startup
from .allocators import DEFAULT, PEERS
from .model import Case, Settings


@dataclass(frozen=True)
class Suite:
    cases: Callable[[Settings], list[Case]]
    # The metrics that get a table, with their titles. The JSON file has them all.
    tables: dict[str, str]
    # The tables are relative to this allocator, if it ran.
    baseline: str | None
    # A suite that counts, and does not time, runs once, under these and no others.
    variants: tuple[str, ...] = ()
    # These two hold unless the command line names others.
    allocators: tuple[str, ...] = tuple(DEFAULT)
    repeats: int = 5
    # Whether every case runs under every allocator at the same time.
    is_concurrent: bool = False


MEMORY = {
    "rss": "peak RSS, MiB",
    "pss": "peak PSS plus page tables, MiB",
    "page_tables": "peak page tables, MiB",
    "address_space": "peak address space, MiB",
}
PROGRAM = {"time": "time, s", "faults": "page faults"} | MEMORY
SERVER = {"time": "µs per request", "p999": "99.9th percentile of latency, µs"} | MEMORY
ISOLATION = {
    "pools": "pools",
    "largest": "allocations in the largest pool, %",
    "mixed": "allocations in pools that mix origins, %",
    "origins": "origins",
    "sharing": "origins that share a pool",
    "unmarked": "origins that share a pool that is not marked unresolved",
}
FOOTPRINT = {
    "held": "memory held, MiB",
    "rss": MEMORY["rss"],
    "address_space": MEMORY["address_space"],
    "call_time": "time of the calls, ms",
}
SOAK = FOOTPRINT | {"resident": "RSS at the end, MiB", "replies": "replies checked"}
LATENCY = {
    prefix + metric: f"{what}, {title}"
    for prefix, what in {"": "malloc", "written_": "malloc and the first write"}.items()
    for metric, title in {
        "p999": "99.9th percentile, µs",
        "worst": "worst, µs",
        "slow": "number over 1 ms",
    }.items()
}
SIDE_BY_SIDE = ("glibc", "jemalloc", "cling")

SUITES = {
    "programs": Suite(partial(programs.cases, programs.PROGRAMS), PROGRAM, "glibc"),
    "small_pages": Suite(
        partial(programs.cases, programs.PROGRAMS, huge_pages=False),
        PROGRAM,
        "glibc",
        allocators=("glibc", "jemalloc", "mimalloc", "tcmalloc", "cling"),
    ),
    "cycles": Suite(partial(programs.cases, programs.CYCLES), PROGRAM, "glibc"),
    "servers": Suite(servers.cases, SERVER, "jemalloc"),
    "startup": Suite(startup.cases, {"time": "time, ms", "cpu": "processor time, ms"}, "glibc"),
    "micro": Suite(micro.cases, {"time": "processor time per operation, ns"}, "jemalloc"),
    "threads": Suite(micro.thread_cases, MEMORY, "jemalloc"),
    "footprint": Suite(footprint.cases, FOOTPRINT, None, allocators=SIDE_BY_SIDE, repeats=1),
    "latency": Suite(
        footprint.latency_cases,
        LATENCY,
        None,
        allocators=("glibc", *PEERS, "cling", "cling:huge_pages=0"),
    ),
    "soak": Suite(soak.cases, SOAK, None, allocators=SIDE_BY_SIDE, repeats=1, is_concurrent=True),
    "isolation": Suite(isolation.cases, ISOLATION, None, ("unwind", "caller")),
}
