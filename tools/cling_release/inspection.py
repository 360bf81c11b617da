"""Finds what would keep a released file from loading everywhere, or leave it less protected."""

import re
from collections.abc import Iterator
from pathlib import Path

from .target import OLDEST_GLIBC, Target
from .toolchain import output_of

# What a compiler calls for arithmetic and atomics. The user's runtime may lack any of them.
COMPILER_HELPER = re.compile(r"__aarch64_\w+|__atomic_\w+|__sync_\w+|__[a-z]+[sdt][if][234]")


def readelf(path: Path, *flags: str) -> str:
    return output_of("env", "LC_ALL=C", "readelf", "--wide", *flags, path)


def dependency_faults(path: Path, target: Target) -> Iterator[str]:
    dynamic = readelf(path, "--dynamic")
    for name in re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic):
        if name not in target.libc_files:
            yield f"needs {name}, which is no part of the target's libc"
    if re.search(r"\((RPATH|RUNPATH)\)", dynamic):
        yield "has a search path for libraries"
    needs = readelf(path, "--version-info").partition("Version needs")[2]
    for name in re.findall(r"Name: (\S+)", needs):
        number = re.fullmatch(r"GLIBC_([\d.]+)", name)
        if target.is_musl or not number or tuple(map(int, number[1].split("."))) > OLDEST_GLIBC:
            yield f"needs the symbol version {name}, which the target's oldest libc lacks"


def segment_faults(path: Path, target: Target) -> Iterator[str]:
    text = readelf(path, "--segments", "--dynamic")
    if "GNU_RELRO" not in text or not re.search(r"\(FLAGS(_1)?\).*NOW\b", text):
        yield "lacks full RELRO"
    if not re.search(r"GNU_STACK.* RW  ", text):
        yield "asks for an executable stack"
    if re.search(r"LOAD.* RWE ", text) or "TEXTREL" in text:
        yield "has code that can be written"
    page = target.processor.largest_page
    if any(int(alignment, 16) < page for alignment in re.findall(r"LOAD .* (0x\w+)\n", text)):
        yield f"has a segment that is not aligned for pages of {page // 1024} KiB"
    # The loader protects only whole pages.
    for start, size in re.findall(r"GNU_RELRO +\S+ (\S+) \S+ \S+ (\S+)", text):
        if (int(start, 16) + int(size, 16)) % page != 0:
            yield f"has RELRO that ends inside a page of {page // 1024} KiB"


def mark_faults(path: Path, target: Target) -> Iterator[str]:
    """The linker keeps a mark only if each of its inputs has it."""
    features = " ".join(re.findall(r"feature: (.*)", readelf(path, "--notes")))
    for mark in target.processor.protection_marks:
        if mark not in features:
            yield f"lacks the {mark} mark: a part lacks {target.processor.protection_flag}"


def helper_faults(path: Path, _: Target) -> Iterator[str]:
    for name in re.findall(r" UND (\w+)", readelf(path, "--symbols")):
        if COMPILER_HELPER.fullmatch(name):
            yield f"needs {name} from the compiler's runtime"


CHECKS = {
    "lib/libcling.so": (dependency_faults, segment_faults, mark_faults),
    "lib/libcling.a": (mark_faults, helper_faults),
    "bin/cling-run": (dependency_faults, segment_faults),
    "libexec/cling-malloc/cling-capture": (dependency_faults, segment_faults),
}


def faults_of(prefix: Path, target: Target, build_paths: list[Path]) -> Iterator[str]:
    for name, checks in CHECKS.items():
        for check in checks:
            yield from (f"{name} {fault}" for fault in check(prefix / name, target))
    for file in sorted(prefix.rglob("*")):
        if file.is_file() and not file.is_symlink():
            content = file.read_bytes()
            for path in build_paths:
                # The path of a clone such as /src also ends many another.
                if re.search(rb"(?<![\w.}-])" + re.escape(bytes(path)) + b"/", content):
                    yield f"{file.relative_to(prefix)} holds the build path {path}"
