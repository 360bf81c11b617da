"""Programs that are linked with the real jemalloc or tcmalloc."""

import re

import pytest

FOLDER = "/usr/lib/x86_64-linux-gnu"
FLAGS = {
    "jemalloc": [f"{FOLDER}/libjemalloc.so.2"],
    "tcmalloc": [f"{FOLDER}/libtcmalloc_minimal.so.4", "-DTCMALLOC"],
}


def allocations(result):
    assert (result.returncode, result.stdout) == (0, "1000\n"), result.stderr
    return int(re.search(r"allocations +(\d+)", result.stderr)[1])


@pytest.mark.parametrize("allocator", FLAGS)
def test_cling_serves_both_families(run, build, allocator):
    program = build("cc", "other_allocator.c", *FLAGS[allocator])
    assert allocations(run(program, options="stats=1")) >= 2000


@pytest.mark.parametrize("allocator", FLAGS)
def test_cling_serves_a_library_that_looks_in_the_allocator_first(run, build, lib, allocator):
    extension = build("cc", "other_allocator.c", "-shared", "-fPIC", *FLAGS[allocator])
    script = f"import ctypes, os; ctypes.CDLL('{extension}', os.RTLD_DEEPBIND).mix()"
    preload = f"LD_PRELOAD={lib}/libcling.so {FLAGS[allocator][0]}"
    result = run("env", preload, "python3", "-c", script, options="stats=1", preload=False)
    assert allocations(result) >= 2000


def test_every_function_of_both_families_is_defined(run, lib):
    def family(library):
        listing = run("nm", "--dynamic", "--defined-only", library, preload=False).stdout
        return set(re.findall(r" (tc_\w+|\wallocx|sdallocx|mallctl\w*)$", listing, re.MULTILINE))

    theirs = family(FLAGS["jemalloc"][0]) | family(FLAGS["tcmalloc"][0])
    assert len(theirs) > 40
    assert theirs - family(lib / "libcling.so") == set()


def test_objects_come_from_the_programs_own_malloc(run, build):
    assert run(build("cc", "own_malloc.c", "-fPIC")).stdout == "1 1\n"


@pytest.mark.parametrize("mode", ["pool", "hardened", "quarantine"])
def test_estimate_of_a_big_heap_is_near_the_exact_figure(run, build, mode):
    result = run(build("cc", "big_heap.c", "-fPIC"), options=f"mode={mode}")
    estimate, exact = map(int, result.stdout.split())
    assert estimate != exact
    assert estimate == pytest.approx(exact, rel=0.05)
