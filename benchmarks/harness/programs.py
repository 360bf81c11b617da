"""Debian's programs, on inputs that make them allocate hard."""

from dataclasses import dataclass, field
from functools import partial

from . import inputs
from .allocators import Allocator
from .model import Case, Run, Settings
from .process import measure

PYTHON = {"PYTHONMALLOC": "malloc", "PYTHONHASHSEED": "1"}
PERL = {"PERL_HASH_SEED": "1"}


@dataclass(frozen=True)
class Workload:
    command: str
    variables: dict[str, str] = field(default_factory=dict)
    # Without one, the input is in benchmarks/workloads.
    generator: inputs.Generator | None = None


ONE_THREAD = {
    "python": Workload("python3 objects.py", PYTHON),
    "perl": Workload("perl hashes.pl", PERL),
    "lua": Workload("lua5.4 trees.lua"),
    "sqlite": Workload("sqlite3 :memory: -init index.sql .quit"),
    "z3": Workload("z3 factor.smt2"),
    "clang": Workload("clang++-19 -std=c++17 -O2 -S -o - templates.cc"),
    "jq": Workload("jq -n -f group.jq"),
    "xslt": Workload("xsltproc tree.xsl tree.xsl"),
}
# Each has four workers, whatever the machine.
THREADED = {
    "wasm_opt": Workload(
        "wasm-opt -O3 module.wat -o -", {"BINARYEN_CORES": "4"}, inputs.wasm_module
    ),
    "normaliz": Workload("normaliz -x=4 hull", {"OMP_WAIT_POLICY": "passive"}, inputs.polytope),
    "pahole": Workload("pahole -j4 --sort types.so", {}, inputs.debug_information),
}
PROGRAMS = ONE_THREAD | THREADED

# The worst case for an allocator that gives pages back: memory is freed and soon wanted again.
CYCLES = {
    "rebuild": Workload("python3 rebuild.py", PYTHON),
    "grow": Workload("perl grow.pl", PERL),
}


def run(settings: Settings, workload: Workload, huge_pages: bool, allocator: Allocator) -> Run:
    generator = workload.generator
    folder = inputs.generated(settings, generator) if generator else inputs.WORKLOADS
    command = workload.command.split()
    return measure(settings, allocator, command, workload.variables, folder, huge_pages=huge_pages)


def cases(
    workloads: dict[str, Workload], settings: Settings, huge_pages: bool = True
) -> list[Case]:
    return [
        Case(name, partial(run, settings, it, huge_pages), True, name not in THREADED)
        for name, it in workloads.items()
    ]
