"""Every benchmark suite still runs. The figures are not judged here."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

BENCHMARKS = Path(__file__).resolve().parents[2] / "benchmarks"
sys.path.append(str(BENCHMARKS))

from harness.allocators import DEFAULT  # noqa: E402
from harness.suites import SUITES  # noqa: E402

PACKAGED = [name for name in DEFAULT if name != "mimalloc"]
# The tests workloads/* run the rest of the real programs.
SELECTIONS = {
    "programs": ["--workloads", "xslt", "--allocators", "glibc", "cling", "--pss", "--share-core"],
    "micro": ["--filter", "scale:1(/|$)|size:16$", "--allocators", "cling"],
    "startup": ["--allocators", *PACKAGED],
    "footprint": ["--filter", "/base|generated_code"],
    "soak": [],
    "isolation": ["--workloads", "xslt"],
}


def run(folder, *arguments):
    command = [BENCHMARKS / "run", "--quick", "--repeats", "1", "--output", folder, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("suite", SUITES)
def test_suite_gives_a_table_and_samples(suite, tmp_path):
    result = run(tmp_path, "--suites", suite, *SELECTIONS.get(suite, ["--allocators", "cling"]))
    assert result.returncode == 0, result.stderr
    assert f"### {suite}: " in result.stdout
    cases = json.loads((tmp_path / "results.json").read_text())["suites"][suite]
    assert cases
    for samples in cases.values():
        assert all(max(sample.values()) > 0 for (sample,) in samples.values())
    if suite == "programs":
        assert "<svg" in (tmp_path / "chart.svg").read_text()
    if suite == "startup":
        assert list(cases["true"]) == PACKAGED
    if suite in ("footprint", "soak"):
        assert "| target" in result.stdout
        assert f"{suite}: worst memory" in result.stdout
        chart = (tmp_path / f"{suite}.svg").read_text()
        assert all(f">{label}<" in chart for label in [*cases, "glibc", "jemalloc", "cling"])
    if suite == "soak":
        assert all(it["cling"][0]["replies"] == it["glibc"][0]["replies"] for it in cases.values())
    if suite == "latency":
        (small,) = cases["small"]["cling"]
        assert 0 < small["p999"] <= small["worst"] <= small["written_worst"]
    if suite == "isolation":
        (unwind,), (caller,) = cases["xslt"]["unwind"], cases["xslt"]["caller"]
        assert unwind["sharing"] < caller["sharing"]


# These pass each call on to the allocator that the program has anyway.
MALLOC = """
    #include <dlfcn.h>
    #define NEXT(name) static __typeof__(name)* next; if (!next) next = dlsym((void*)-1, #name)
    void* malloc(size_t size) { NEXT(malloc); return next(size); }
"""
FREE = "void free(void* object) { NEXT(free); next(object); }"


def build_library(folder, source):
    library = folder / "preloaded.so"
    command = ["cc", "-shared", "-fPIC", "-o", library, "-xc", "-"]
    subprocess.run(command, input=source.encode(), check=True)
    return library


@pytest.mark.parametrize(
    ("source", "function"),
    [(MALLOC.replace("malloc", "my_malloc") + FREE, "malloc"), (MALLOC, "free")],
)
def test_library_that_leaves_glibc_in_place_is_refused(source, function, tmp_path):
    library = build_library(tmp_path, source)
    result = run(tmp_path, "--suites", "startup", "--allocators", library)
    assert result.returncode == 1
    assert f"{library} loads but does not replace {function}" in result.stderr


@pytest.mark.skipif(not shutil.which("cargo"), reason="cargo fetches mimalloc")
def test_mimalloc_builds_and_replaces_new(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    result = run(tmp_path, "--suites", "startup", "--workloads", "true", "--allocators", "mimalloc")
    assert result.returncode == 0, result.stderr
    (library,) = (tmp_path / "cling").iterdir()
    assert " T _ZnwmSt11align_val_t\n" in subprocess.check_output(["nm", "-D", library], text=True)


def test_wasted_memory_misses_the_target(tmp_path):
    library = build_library(tmp_path, MALLOC + "void free(void* object) {}")
    selection = ["--workloads", "survivors/10x_time", "--allocators", "glibc", "jemalloc", library]
    result = run(tmp_path, "--suites", "footprint", "--metrics", "held", *selection)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("MISSED") == 1


def test_wrong_reply_ends_the_soak(tmp_path):
    source = """
        #define _GNU_SOURCE
        #include <string.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        ssize_t write(int file, const void* bytes, size_t size) {
          char* found = memmem(bytes, size, "....", 4);
          if (found) *found = '!';
          return syscall(SYS_write, file, bytes, size);
        }"""
    library = build_library(tmp_path, source + MALLOC + FREE)
    result = run(tmp_path, "--suites", "soak", "--duration", "60", "--allocators", library)
    assert result.returncode == 1
    assert f"redis under {library}: got " in result.stderr


def test_workload_has_the_sites_that_it_asks_for():
    build = Path(os.environ["CLING_BUILD"])

    def pools(sites):
        numbers = f"threads=2 sites={sites} min=16 max=100 held=1 steps=2000".split()
        result = subprocess.run(
            [build / "benchmarks/footprint", "churn", *numbers],
            env={"LD_PRELOAD": build / "lib/libcling.so", "CLING_OPTIONS": "stats=1"},
            capture_output=True,
            text=True,
            check=True,
        )
        return int(re.search(r"^ *pools +(\d+)", result.stderr, re.MULTILINE)[1])

    assert pools(300) - pools(100) in range(200, 210)


def test_changed_output_fails_the_run(tmp_path):
    source = '#include <stdio.h>\n__attribute__((constructor)) void greet(void) { puts("hello"); }'
    library = build_library(tmp_path, source + MALLOC + FREE)
    result = run(tmp_path, "--suites", "programs", "--workloads", "xslt", "--allocators", library)
    assert result.returncode == 1
    assert "the output of xslt changes" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--allocators", "jemaloc"], "no allocator called 'jemaloc'"),
        (["--allocators", "cling:mode=typo"], "does not load"),
        (["--allocators", "/missing.so"], "does not load"),
        (["--allocators", "jemalloc:thp:often"], "ignores its options"),
        (["--allocators", "tcmalloc:fast"], "takes no options"),
        (["--suites", "programs", "-a", "glibc", "--workloads", "cobol"], "no case matches cobol"),
    ],
)
def test_bad_argument_is_named(arguments, message, tmp_path):
    result = run(tmp_path, *arguments)
    assert result.returncode == 1
    assert message in result.stderr
