"""The list of suites."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from . import isolation, micro, programs, servers, startup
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


MEMORY = {
    "rss": "peak RSS, MiB",
    "pss": "peak PSS plus page tables, MiB",
    "page_tables": "peak page tables, MiB",
    "address_space": "peak address space, MiB",
}
PROGRAM = {"time": "time, s", "faults": "page faults"} | MEMORY
ISOLATION = {
    "pools": "pools",
    "largest": "allocations in the largest pool, %",
    "mixed": "allocations in pools that mix origins, %",
    "origins": "origins",
    "sharing": "origins that share a pool",
    "unmarked": "origins that share a pool that is not marked unresolved",
}

SUITES = {
    "programs": Suite(partial(programs.cases, programs.PROGRAMS), PROGRAM, "glibc"),
    "cycles": Suite(partial(programs.cases, programs.CYCLES), PROGRAM, "glibc"),
    "servers": Suite(servers.cases, {"time": "µs per request"} | MEMORY, "jemalloc"),
    "startup": Suite(startup.cases, {"time": "time, ms"}, None),
    "micro": Suite(micro.cases, {"time": "processor time per operation, ns"}, "jemalloc"),
    "threads": Suite(micro.thread_cases, MEMORY, "jemalloc"),
    "isolation": Suite(isolation.cases, ISOLATION, None, ("unwind", "caller")),
}
