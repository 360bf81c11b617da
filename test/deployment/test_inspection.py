"""tools/release finds each fault that it looks for."""

import shutil
import sys

import pytest
from releases import ARM_TARGETS, GLIBC, MUSL, SOURCE, run, toolchain

sys.path.append(str(SOURCE / "tools"))
from cling_release.inspection import faults_of
from cling_release.target import TARGETS

ARM = ARM_TARGETS[0]
SOUND = {
    GLIBC: "-fcf-protection",
    MUSL: "-fcf-protection",
    ARM: "-mbranch-protection=standard -Wl,-z,common-page-size=65536",
}
CODE = """
double cbrt(double);
int gettid(void);
int puts(const char*);
int print(void) { return puts(__FILE__); }
"""


def faults(prefix, target, build_paths=()):
    return list(faults_of(prefix, TARGETS[target], list(build_paths)))


@pytest.fixture
def spoiled(prefix_of, tmp_path):
    """Gives a prefix in which one file is built with these flags and this code."""

    def make(target, flags, code="", compiler=None, name="lib/libcling.so"):
        prefix = shutil.copytree(prefix_of(target), tmp_path / "prefix")
        (tmp_path / "code.c").write_text(CODE + code)
        command = [compiler or toolchain(target) / "cc", "-fPIC", "-shared", "-nostartfiles"]
        flags = f"-Wl,-z,now,--as-needed {SOUND[target]} {flags}".split()
        run(*command, tmp_path / "code.c", *flags, "-o", prefix / name)
        return prefix

    return make


@pytest.mark.parametrize(
    ("target", "flags", "code", "expected"),
    [
        *((target, "", "", []) for target in SOUND),
        (GLIBC, "-lm", "double g(double x) { return cbrt(x); }", ["needs libm.so.6"]),
        (GLIBC, "-Wl,-rpath,/opt", "", ["search path"]),
        (GLIBC, "-Wl,-z,lazy", "", ["full RELRO"]),
        (GLIBC, "-Wl,-z,norelro", "", ["full RELRO"]),
        (GLIBC, "-Wl,-z,execstack", "", ["executable stack"]),
        (GLIBC, "-fcf-protection=branch", "", ["SHSTK"]),
        (MUSL, "-fcf-protection=none", "", ["IBT", "SHSTK"]),
        (ARM, "-mbranch-protection=bti", "", ["PAC"]),
        (ARM, "-mbranch-protection=pac-ret", "", ["BTI"]),
        (ARM, "-Wl,-z,max-page-size=16384", "", ["not aligned", "RELRO that ends"]),
        (ARM, "-Wl,-z,common-page-size=4096", "", ["RELRO that ends"]),
    ],
)
def test_fault_of_a_library(spoiled, target, flags, code, expected):
    found = faults(spoiled(target, flags, code), target)
    assert len(found) == len(expected), found
    assert all(words in fault for words, fault in zip(expected, found, strict=True))


def test_new_symbol_version(spoiled):
    prefix = spoiled(GLIBC, "", "int g(void) { return gettid(); }", "gcc", "bin/cling-run")
    (fault,) = faults(prefix, GLIBC)
    assert fault.startswith("bin/cling-run needs the symbol version GLIBC_2.30")


def test_helper_of_the_compiler(spoiled):
    code = "int g(_Atomic int* x) { return ++*x; }"
    prefix = spoiled(ARM, "-c -moutline-atomics", code, name="lib/libcling.a")
    (fault,) = faults(prefix, ARM)
    assert "needs __aarch64_ldadd4" in fault


def test_build_path(spoiled, tmp_path):
    found = faults(spoiled(GLIBC, ""), GLIBC, [tmp_path])
    assert found == [f"lib/libcling.so holds the build path {tmp_path}"]
