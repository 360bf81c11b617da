"""The workloads of benchmarks/footprint: memory with many threads and sites, and over time."""

import resource
import sys
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from .allocators import Allocator
from .model import Case, Run, Settings
from .process import Command, measure
from .programs import PYTHON

SOURCES = Path(__file__).resolve().parent.parent / "footprint"
CAP_IPC_LOCK = 1 << 14


@dataclass(frozen=True)
class Row:
    """A command line, and what each variant adds to it. A later number overrides an earlier one."""

    base: str
    other: str
    threads: str
    time: str
    # Added to every variant by --quick.
    quick: str
    # Whether the memory that counts is that at the end, and not the peak.
    ends_idle: bool = False


PHASES = "phases mib=50 phases=20 sites=20 min=4096"
BURSTS = "bursts threads=64 mib=5 sites=50 min=16 max=16384 skew=1"
ROWS = {
    "threads_and_sites": Row(
        "churn threads=100 sites=200 min=16 max=2000 held=1 steps=20000",
        "threads=40 sites=600 max=8000 held=8", "threads=1000", "steps=200000", "steps=200",
    ),
    "python_pool": Row(
        "pool.py threads=64 tasks=600 records=100",
        "threads=24 tasks=150 records=500", "threads=640 tasks=2000", "tasks=6000", "tasks=10",
    ),
    "survivors": Row(
        f"{PHASES} keep=100",
        "mib=80 phases=12 min=1000 max=9000 keep=200", "threads=10", "phases=200", "mib=1",
    ),
    "cache_in_turns": Row(
        "cache threads=32 mib=50 min=256 keep=50",
        "threads=12 mib=80 sites=8 min=64 max=1500 keep=10", "threads=320", "rounds=10", "mib=1",
    ),
    "idle_workers": Row(
        BURSTS,
        "threads=24 mib=20 sites=200 max=100000", "threads=640", "rounds=10", "mib=1",
        ends_idle=True,
    ),
    "short_threads": Row(
        "short_threads threads=100 waves=200 objects=20 held=50000 sites=40 min=16 max=1000",
        "threads=16 waves=600 objects=50 held=20000 sites=150 max=4000",
        "threads=1000 waves=20", "waves=2000", "waves=2",
    ),
    "producers": Row(
        "queue threads=16 mib=100 rounds=5 sites=20 min=16 max=2000",
        "threads=6 mib=30 rounds=20 sites=100 max=30000 skew=1", "threads=160", "rounds=50",
        "mib=1",
    ),
    "sparse_calloc": Row(
        "tables dense=4 count=100 mib=16 stride=2048",
        "dense=16 count=200 mib=5 stride=512", "threads=10", "rounds=10", "count=10",
    ),
    "mlockall": Row(
        f"{PHASES} lock=1",
        "mib=30 phases=30 sites=30 min=100 max=1000", "threads=10", "phases=200", "mib=1",
    ),
    "generated_code": Row(
        "generated calls=500000 min=48",
        "calls=100000 min=16 max=1000 rounds=3", "threads=10", "rounds=10", "calls=1000",
    ),
    "idle_survivors": Row(
        f"{BURSTS} keep=100",
        "threads=24 mib=20 sites=200 max=100000 keep=300", "threads=640", "rounds=10", "mib=1",
        ends_idle=True,
    ),
    "moving_sites": Row(
        "churn threads=32 sets=20 sites=20 min=16 max=1000 held=1000 steps=4000",
        "threads=12 sets=40 sites=5 max=4000 held=2000 steps=6000", "threads=320", "sets=200",
        "steps=100",
    ),
    "sites_and_sizes": Row(
        "churn threads=1 sites=2000 min=16 max=32768 skew=1 held=1 steps=400000",
        "sites=500 max=262144 held=100 steps=100000", "threads=10", "steps=4000000", "steps=2000",
    ),
    "drifting_sizes": Row(
        "drift min=16 max=100000 held=1500 steps=15000",
        "max=1000000 held=100 steps=2000", "threads=10", "steps=150000", "max=1000",
    ),
    "aligned": Row(
        "aligned alignment=65536 before=16 count=20000 min=40000",
        "before=0 count=30000 min=100 max=100000", "threads=10", "rounds=10", "count=100",
    ),
    "realloc": Row("regrow from=1024 to=1536", "from=200 to=800", "", "", "from=8 to=12"),
}  # fmt: skip

LATENCY = {
    "small": "latency mib=1024 sites=8 min=16 max=1000",
    "ranges": "latency mib=1024 sites=8 min=40000 max=300000",
    "large_ranges": "latency mib=1024 sites=2 min=2000000 max=6000000",
}


def run(settings: Settings, line: str, ends_idle: bool, allocator: Allocator) -> Run:
    shape, *numbers = line.split()
    command: Command = [settings.program("footprint"), shape, *numbers]
    if shape.endswith(".py"):
        command = ["python3", SOURCES / shape, *numbers]
    whole = measure(settings, allocator, command, PYTHON, traces=True)
    printed = {name: float(it) for name, it in map(str.split, whole.output.decode().splitlines())}
    peak = max(whole.metrics["rss"], *(mib for _, mib in whole.timeline))
    held = whole.timeline[-1][1] if ends_idle else peak
    return replace(whole, metrics=whole.metrics | printed | {"held": held})


def may_lock_memory() -> bool:
    capabilities = Path("/proc/self/status").read_text().partition("CapEff:")[2].split()[0]
    is_unlimited = resource.getrlimit(resource.RLIMIT_MEMLOCK)[0] == resource.RLIM_INFINITY
    return is_unlimited or bool(int(capabilities, 16) & CAP_IPC_LOCK)


def cases(settings: Settings) -> list[Case]:
    found = []
    for name, row in ROWS.items():
        if "lock=1" in row.base and not may_lock_memory():
            print(f"Leaving out {name}, which needs `ulimit -l unlimited`", file=sys.stderr)
            continue
        variants = {"other": row.other, "10x_threads": row.threads, "10x_time": row.time}
        for variant, numbers in {"base": row.base, **variants}.items():
            line = f"{row.base} {variants.get(variant, '')} {row.quick if settings.quick else ''}"
            if numbers:
                found.append(Case(f"{name}/{variant}", partial(run, settings, line, row.ends_idle)))
    return found


def latency_cases(settings: Settings) -> list[Case]:
    quick = " mib=8" if settings.quick else ""
    return [Case(name, partial(run, settings, it + quick, False)) for name, it in LATENCY.items()]
