"""Tools that replace or wrap malloc see operator new in a program that links Cling."""

import re

import pytest
from conftest import ARCHIVE, LIB, SHARED, run

SIZES = [1001, 1002, 1003, 1004, 1088, 1152, 1216, 1280, 1005]
PLUGIN = LIB / "cling-malloc/clang-19/cling-plugin.so"
COMPILERS = {
    "gcc": ["c++"],
    "no-pie": ["c++", "-fno-pie", "-no-pie"],
    # Valgrind 3.19 cannot read Clang's DWARF 5.
    "plugin": ["clang++-19", "-gdwarf-4", f"-fplugin={PLUGIN}"],
}


@pytest.fixture(scope="module")
def forms(build):
    built = {}

    def get(compiler, link=SHARED):
        if compiler == "plugin" and not PLUGIN.exists():
            pytest.skip("the plugin is not built")
        name, *flags = COMPILERS[compiler]
        if (compiler, link) not in built:
            built[compiler, link] = build(name, "forms.cpp", "-std=c++17", *flags, *link)
        return built[compiler, link]

    return get


@pytest.mark.parametrize("link", [SHARED, ARCHIVE], ids=["shared", "archive"])
@pytest.mark.parametrize("compiler", ["gcc", "plugin"])
def test_memcheck_sees_each_use_after_delete_and_nothing_else(forms, compiler, link):
    output = run("valgrind", "--leak-check=full", forms(compiler, link), "use").stderr
    found = re.findall(r"0 bytes inside a block of size ([\d,]+) free'd", output)
    assert [int(size.replace(",", "")) for size in found] == SIZES, output
    assert f"ERROR SUMMARY: {len(SIZES)} errors" in output


@pytest.mark.parametrize("compiler", COMPILERS)
def test_heaptrack_sees_each_new_and_each_delete(forms, compiler, folder):
    run("heaptrack", "-o", folder / "trace", forms(compiler), cwd=folder)
    (trace,) = folder.glob("trace*")
    output = run("heaptrack_print", "-f", trace, "-H", folder / "sizes", "-l", "1").stdout
    counts = dict(map(int, line.split()) for line in (folder / "sizes").read_text().splitlines())
    assert [counts.get(size) for size in SIZES] == [1] * len(SIZES)
    assert "forms.cpp" not in output.partition("MEMORY LEAKS")[2].partition("MOST TEMPORARY")[0]


@pytest.mark.parametrize("options", ["", "defer_learning=0", "mode=hardened"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_sites_stay_apart_behind_a_malloc_that_forwards(build, forms, options, level):
    forwarder = build("cc", "forwarder.c", "-shared", "-fPIC", level)
    result = run(forms("gcc"), "sites", options=options, env={"LD_PRELOAD": str(forwarder)})
    assert (result.returncode, result.stdout, result.stderr) == (0, "apart\n", "")


@pytest.mark.parametrize("sanitizer", ["address", "leak"])
def test_sanitizer_keeps_its_own_heap(build, sanitizer):
    program = build("c++", "forms.cpp", "-std=c++17", f"-fsanitize={sanitizer}", *SHARED)
    result = run(program)
    assert (result.returncode, result.stderr) == (0, "")
    if sanitizer == "address":
        assert "heap-use-after-free" in run(program, "use").stderr
