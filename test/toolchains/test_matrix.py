"""The isolation cases hold however they are compiled."""

import platform

import pytest
from compiling import CASE_FLAGS, DIRECT_CASES, WRAPPER_CASES, Compiler, Tree, build_cases
from flags import flag_sets

COMPILERS = {
    "gcc": Compiler("gcc", "gcc", "g++"),
    "clang": Compiler("clang", "clang-19 -fuse-ld=lld-19", "clang++-19 -fuse-ld=lld-19"),
}
FLAGS = flag_sets(platform.machine())


@pytest.mark.parametrize("flags", FLAGS)
@pytest.mark.parametrize("compiler", COMPILERS)
def test_every_case_holds(compiler, flags, under_cling, tmp_path):
    # The sites of many_sites all have the same code, so one set of flags covers their number.
    fewer = "" if flags == "O2" else "-DMANY_SITES=50"
    tree = Tree(tmp_path, COMPILERS[compiler], f"{CASE_FLAGS} {FLAGS[flags]} {fewer}")
    program = build_cases(tree, "cases", DIRECT_CASES + WRAPPER_CASES)
    cases = under_cling(program, "--list").stdout.split()
    assert "wrapper_nested_3" in cases
    results = {
        (case, options): under_cling(program, case, options=options)
        for case in cases
        for options in ("", "defer_learning=0")
    }
    assert {case: it.stdout + it.stderr for case, it in results.items() if it.returncode} == {}
