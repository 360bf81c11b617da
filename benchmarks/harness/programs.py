"""Debian's programs, on inputs that make them allocate hard."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from .model import Case, Settings
from .process import measure

INPUTS = Path(__file__).resolve().parent.parent / "workloads"
PYTHON = {"PYTHONMALLOC": "malloc", "PYTHONHASHSEED": "1"}
PERL = {"PERL_HASH_SEED": "1"}


@dataclass(frozen=True)
class Workload:
    command: str
    variables: dict[str, str] = field(default_factory=dict)


PROGRAMS = {
    "python": Workload("python3 objects.py", PYTHON),
    "perl": Workload("perl hashes.pl", PERL),
    "lua": Workload("lua5.4 trees.lua"),
    "sqlite": Workload("sqlite3 :memory: -init index.sql .quit"),
    "z3": Workload("z3 factor.smt2"),
    "clang": Workload("clang++-19 -std=c++17 -O2 -S -o - templates.cc"),
    "jq": Workload("jq -n -f group.jq"),
    "xslt": Workload("xsltproc tree.xsl tree.xsl"),
}

# The worst case for an allocator that gives pages back: memory is freed and soon wanted again.
CYCLES = {
    "rebuild": Workload("python3 rebuild.py", PYTHON),
    "grow": Workload("perl grow.pl", PERL),
}


def cases(workloads: dict[str, Workload], settings: Settings) -> list[Case]:
    run = partial(measure, settings, cwd=INPUTS)
    return [
        Case(name, partial(run, command=it.command.split(), variables=it.variables), True, True)
        for name, it in workloads.items()
    ]
