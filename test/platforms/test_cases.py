"""The black-box cases hold in every mode, and isolation holds however they are compiled."""

import re
from fnmatch import fnmatchcase
from functools import cache

import pytest
from compiling import CASES, DIRECT_CASES, ROOT, WRAPPER_CASES
from flags import BRANCH_PROTECTION, flag_sets
from roots import EXIT_SKIPPED

WORK, OWN_NEW = "process/work.cpp", "support/own_new.cpp"
FOOTPRINT = ROOT / "benchmarks/footprint"
WORKLOADS = [FOOTPRINT / f"{it}.cpp" for it in ("latency", "threaded", "unusual", "workload")]
# By program. A case's group is the folder of its source.
SOURCES = {
    "contract": ["contract/malloc.cpp", "contract/new.cpp"],
    "contract_own_new": ["contract/own_new.cpp", OWN_NEW],
    "process": ["process/control_flow.cpp", "process/lifetime.cpp", "process/resources.cpp", WORK],
    "glibc_only": ["process/glibc_only.cpp", WORK],
    "load": ["load/load.c"],
    "footprint": ["footprint/footprint.cpp", *WORKLOADS],
    "direct": DIRECT_CASES,
    "wrappers": WRAPPER_CASES,
    "isolation_own_new": ["isolation/own_new.cpp", OWN_NEW],
    "locked": ["locked/locked.c"],
    "misuse": ["misuse/misuse.c"],
    "unwinding": ["unwinding/frames.cpp", "unwinding/loader.cpp", WORK],
    "threads": ["threads/threads.cpp", WORK],
    "sandbox": ["sandbox/sandbox.cpp", WORK],
    "hosts": [f"hosts/{it}.cpp" for it in ("exhaustion", "forks", "growth", "libc", "stacks")]
    + ["hosts/scans.cpp", "hosts/waits.cpp", WORK],
    "other_allocators": ["hosts/jemalloc.cpp", "hosts/tcmalloc.cpp", WORK],
    "replaced": ["hosts/replaced.cpp", WORK],
}

# Options, groups and exclusions: a part of what cling_add_cases() has for the native build.
EVERYWHERE = "contract process misuse hosts"
MODES = {
    "pool": ("", f"{EVERYWHERE} load isolation unwinding threads sandbox footprint locked", ""),
    "learning": ("defer_learning=0", "isolation unwinding misuse", ""),
    "hardened": (
        "mode=hardened",
        f"{EVERYWHERE} load isolation threads sandbox",
        "scribbling_* freed_bytes_*",
    ),
    "quarantine": ("mode=quarantine", f"{EVERYWHERE} threads", "exhaustion_recovers_*"),
    "detect": ("mode=detect", EVERYWHERE, "exhaustion_recovers_* new_mixes_with_malloc"),
    "refcount": ("mode=refcount", f"{EVERYWHERE} isolation threads", ""),
}


def cases_of(program):
    for path in (CASES / source for source in SOURCES[program]):
        for case in re.findall(r"^CASE\((\w+)\)", path.read_text(), re.MULTILINE):
            yield path.parent.name, case


def names_on(platform):
    listed = {CASES / source for sources in SOURCES.values() for source in sources}
    unlisted = {it for it in CASES.glob("*/*.c*") if it.parent.name != "support"} - listed
    assert not unlisted, "SOURCES lacks these"
    in_modes = {
        f"{mode}/{group}/{case}": (options, program, case)
        for mode, (options, groups, exclusions) in MODES.items()
        for program in SOURCES
        for group, case in cases_of(program)
        if group in groups.split() and not any(fnmatchcase(case, it) for it in exclusions.split())
    }
    compilers = [it for it in platform.compilers if it.__name__ != "musl_gcc"]
    with_flags = {
        f"flags/{compiler.__name__.split('_')[-1]}/{flags}/{case}": (compiler, flags, program, case)
        for compiler in compilers
        for flags in flag_sets(platform.processor)
        for program in ("wrappers", "direct")
        for _, case in cases_of(program)
    }
    return {test_case_holds: in_modes, test_isolation_holds_with_flags: with_flags}


@cache
def built(machine, compiler, flags_name, flags, program):
    linking = ["-rdynamic"] if program == "replaced" else []
    path = machine.build_cases(compiler, flags_name, flags, program, SOURCES[program], *linking)
    listing = machine.run(path, "--list", options="help=1")
    assert sorted(listing.stdout.split()) == sorted(case for _, case in cases_of(program)), listing
    assert ("CLING_OPTIONS" in listing.stderr) == bool(machine.library)
    return path


def expect_success(result):
    if result.returncode == EXIT_SKIPPED:
        pytest.skip(result.stdout)
    if result.returncode != 0:
        pytest.fail(f"status {result.returncode}: {result.stdout}{result.stderr}", pytrace=False)


def test_case_holds(machine, it):
    options, program, case = it
    platform = machine.platform
    flags = f"-O2 -fPIC -I{FOOTPRINT} {BRANCH_PROTECTION[platform.processor]}"
    path = built(machine, platform.compilers[0], "usual", flags, program)
    expect_success(machine.run(path, case, options=options))


def test_isolation_holds_with_flags(machine, it):
    compiler, flags, program, case = it
    path = built(machine, compiler, flags, flag_sets(machine.platform.processor)[flags], program)
    for options in ("", "defer_learning=0"):
        expect_success(machine.run(path, case, options=options))
