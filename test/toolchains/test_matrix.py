"""The isolation cases hold however they are compiled."""

import os
import subprocess
from pathlib import Path

import pytest

CASES = Path(__file__).resolve().parent.parent / "cases"
BUILT_CASES = Path(os.environ["CLING_BUILD"]).resolve() / "test/cases"
SOURCES = ["freed_memory.cpp", "sites.cpp", "wrappers.cpp", "wrapper_shapes.cpp"]
COMPILERS = {"gcc": "gcc", "clang": "clang-19"}

FRAME_POINTERS = "-fno-omit-frame-pointer -mno-omit-leaf-frame-pointer"
HARDENING = "-fstack-protector-strong -fstack-clash-protection -fcf-protection"
DISTRIBUTION = f"-g -O2 -flto {FRAME_POINTERS} {HARDENING} -D_FORTIFY_SOURCE=3 -Wl,-z,relro,-z,now"
FLAGS = {
    "O0": "-O0",
    "Og": "-Og",
    "O2": "-O2",
    "O3": "-O3",
    "Os": "-Os",
    "frame_pointers": f"-O2 {FRAME_POINTERS}",
    "frame_pointers_Os": f"-Os {FRAME_POINTERS}",
    "lto": "-O2 -flto",
    "hardened": f"-O2 {HARDENING} -fstack-protector-all",
    "hardened_O0": f"-O0 {HARDENING} -fstack-protector-all",
    "no_plt": "-O2 -fno-plt",
    "no_pie": "-O2 -fno-pie -no-pie",
    "ubuntu": f"{DISTRIBUTION} -Wl,-Bsymbolic-functions",
    "fedora": f"{DISTRIBUTION} -fexceptions -fasynchronous-unwind-tables -D_GLIBCXX_ASSERTIONS"
    " -m64 -mtune=generic -Wl,--as-needed",
}


def build(compiler, flags, folder):
    command = [compiler, "-fno-builtin", "-D_GNU_SOURCE", "-U_FORTIFY_SOURCE", "-w", f"-I{CASES}"]
    command += flags.split()
    if compiler.startswith("clang"):
        command.append("-fuse-ld=lld-19")

    def run(*arguments):
        subprocess.run([*command, *arguments], cwd=folder, check=True)

    run("-c", CASES / "support/case.c")
    library = [CASES / "support/linked.c", "-fPIC", "-shared", "-s", "-o", "liblinked.so"]
    subprocess.run([*(it for it in command if it != "-no-pie"), *library], cwd=folder, check=True)
    sources = [CASES / "isolation" / source for source in SOURCES]
    libraries = ["-L.", "-llinked", "-lstdc++", f"-Wl,-rpath,$ORIGIN:{BUILT_CASES}"]
    run("-std=c++20", "-fsized-deallocation", *sources, "case.o", *libraries, "-o", "cases")
    return folder / "cases"


@pytest.mark.parametrize("flags", FLAGS)
@pytest.mark.parametrize("compiler", COMPILERS)
def test_every_case_holds(compiler, flags, under_cling, tmp_path):
    program = build(COMPILERS[compiler], FLAGS[flags], tmp_path)
    cases = under_cling(program, "--list").stdout.split()
    assert "wrapper_nested_3" in cases
    results = {
        (case, options): under_cling(program, case, options=options)
        for case in cases
        for options in ("", "defer_learning=0")
    }
    assert {case: it.stdout + it.stderr for case, it in results.items() if it.returncode} == {}
