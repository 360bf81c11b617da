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
from harness.model import Results  # noqa: E402
from harness.servers import tail_latency  # noqa: E402
from harness.suites import SUITES  # noqa: E402
from harness.tables import markdown  # noqa: E402
from harness.targets import verdicts  # noqa: E402

HUGE_PAGES = Path("/sys/kernel/mm/transparent_hugepage/enabled")
# The tests workloads/* run the rest of the real programs.
SELECTIONS = {
    "programs": ["--workloads", "xslt", "--allocators", "glibc", "cling", "--pss", "--share-core"],
    "small_pages": ["--workloads", "xslt", "--allocators", "jemalloc:thp:always", "cling"],
    "micro": ["--filter", "scale:1(/|$)|size:16$", "--allocators", "cling"],
    "startup": ["--allocators", "glibc", "cling"],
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
    if suite == "small_pages":
        assert "\nNo huge pages: jemalloc:thp:always, cling.\n" in result.stdout
    if suite == "startup":
        assert "startup, builds: worst time / glibc" in result.stdout
    if suite == "servers":
        assert cases["redis_batches"]["cling"][0]["p999"] > 0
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


def test_packaged_peers_run(tmp_path):
    names = [name for name in DEFAULT if name != "mimalloc"]
    result = run(tmp_path, "--suites", "startup", "--workloads", "true", "--allocators", *names)
    assert result.returncode == 0, result.stderr
    assert re.search(" +\\| ".join(names), result.stdout)


@pytest.mark.skipif(
    not HUGE_PAGES.exists() or "[never]" in HUGE_PAGES.read_text(), reason="no huge pages"
)
def test_table_names_who_has_huge_pages(tmp_path):
    names = ["jemalloc:thp:always", "jemalloc:thp:never"]
    result = run(tmp_path, "--suites", "programs", "--workloads", "xslt", "--allocators", *names)
    assert f"Huge pages: {names[0]} (1 of 1 cases). No huge pages: {names[1]}." in result.stdout


def test_tail_latency_is_the_first_step_that_covers_999_in_1000():
    steps = {"99.805": 1.5, "99.902": 2.5, "99.951": 3.5, "100.000": 4.5}
    report = "".join(f"{share}% <= {it} milliseconds\n" for share, it in steps.items())
    assert tail_latency(report) == 2500


def made_up(suite, metric, baseline, ratios):
    results = Results()
    for case, ratio in ratios.items():
        results.add(suite, case, {baseline: [{metric: 1}], "cling": [{metric: ratio}]})
    return results


def test_memory_is_judged_without_the_threaded_programs():
    results = made_up("programs", "rss", "glibc", {"perl": 1, "lua": 4, "pahole": 16})
    assert [it.measured for it in verdicts(results)] == pytest.approx([2, 4])
    means = r"geometric mean[ |]+4.00x[ |\n]+the same, without threads[ |]+2.00x"
    assert re.search(means, markdown(results, [], None))


def test_each_microbenchmark_has_one_limit():
    ratios = {
        "passed_between_threads/scale:10": 2,
        "wrappers/scale:1/depth:3": 3,
        "sites/scale:1/count:10000": 4,
        "wrappers/scale:1/depth:0": 1,
        "sites/scale:1/count:1000": 1,
    }
    judged = verdicts(made_up("micro", "time", "jemalloc", ratios))
    assert {it.limit: it.measured for it in judged} == {1.25: 2, 1.3: 3, 2.0: 4, 1.5: 1}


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
