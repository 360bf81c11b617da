"""Runs the unit tests of lib/site on aarch64, under qemu, and holds its decoder to LLVM's."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
TOOLS = HERE.parents[2] / "tools"
sys.path.insert(0, str(TOOLS))

from cling_release.toolchain import zig_folder  # noqa: E402

LIBRARIES = Path("/usr/aarch64-linux-gnu/lib")
# This processor signs return addresses, by an algorithm that is quick to emulate.
QEMU = ["qemu-aarch64", "-L", str(LIBRARIES.parent), "-cpu", "max,pauth-impdef=on"]
# These take long, are about no processor, or need libraries that are installed only for this one.
LEFT_OUT = "EveryCall/(z3|llvm|java)|Modules|SiteTable|LongChains|GeneratedCode.(Threads|Later)"


def output_of(*command, given=None):
    result = subprocess.run(command, input=given, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def build():
    folder = Path(os.environ["CLING_BUILD"]).resolve() / "test/site/aarch64"
    toolchain = output_of(TOOLS / "release", "--toolchain", "aarch64-linux-gnu").strip()
    folder /= Path(toolchain).name
    options = ["-G", "Ninja", "--toolchain", f"{toolchain}/toolchain.cmake"]
    options.append(f"-DCLING_UNWINDER_SOURCE={zig_folder()}/lib/libunwind")
    output_of("cmake", "-S", HERE, "-B", folder, *options)
    output_of("cmake", "--build", folder, "--parallel", "1", "--", "--quiet")
    return folder


def test_unit_tests_pass(build, monkeypatch):
    monkeypatch.setenv("QEMU_CPU", QEMU[-1])
    output_of(
        "ctest", "--test-dir", build, "--output-on-failure", "--no-tests=error", "-E", LEFT_OUT
    )


def test_frames_are_stepped_on_a_processor_that_cannot_sign(build):
    tests = "--gtest_filter=FrameRule.*:Hops.*:Stack.Capture*"
    assert "[       OK ]" in output_of(*QEMU[:-1], "cortex-a53", build / "site/site_tests", tests)


def number_of(operand):
    """Of a general register; None for the zero register or anything else."""
    if operand in ("sp", "wsp"):
        return 31
    return int(operand[1:]) if re.fullmatch(r"[wx]\d+", operand) else None


BRANCH = re.compile(r"bl?|b\..*|[ct]bn?z")
ONLY_READS = re.compile(r"st.*|c?cm[pn]|tst|fc?cmpe?|br|blr|ret|prfu?m|msr|dc|ic")
# The decoder knows nothing of scalable vectors and tags, and not how `ld1` moves its base.
UNKNOWN = re.compile(r"\b[pz]\d|\{|^(cnt[bhwd]|(inc|dec)[bhwd]|addvl|rdvl|ldg|stz?2?g)\b")


def meaning_of(address, name, text):
    """What print_effects must say, from the disassembler's text."""
    operands = re.findall(r"\[.*?\]!?|[^, ][^,]*", text)
    written, distance, base, offset, move = [], "-", "-", "-", None
    if BRANCH.fullmatch(name):
        distance = int(operands[-1].split()[0], 16) - address
    elif name == "svc":
        written = ["x0"]
    elif re.fullmatch(r"ld(p|np|psw|a?xp)|casp.*", name):
        written = operands[:2]
    elif re.fullmatch(r"(swp|ld(add|clr|eor|set|[su]m(ax|in))).*", name):
        written = operands[1:2]
    elif re.fullmatch(r"stl?x[rp].*", name) or not ONLY_READS.fullmatch(name):
        written = operands[:1]

    memory = next((it for it in operands if it.startswith("[")), None)
    if memory and not name.startswith("prf"):
        register, *rest = memory.strip("[]!").split(", ")
        base, move = number_of(register), 0
        offset = int(rest[0][1:], 0) if rest and rest[0].startswith("#") else 0
        if memory.endswith("!"):
            written, offset, move = [*written, register], 0, offset
        elif memory != operands[-1]:
            written, move = [*written, register], int(operands[-1][1:], 0)

    constant = None
    if name == "mov" and operands[1].startswith("#") and number_of(operands[0]) not in (None, 31):
        constant = int(operands[1][1:], 0) % (1 << (64 if operands[0][0] == "x" else 32))
    mask = sum(1 << it for it in {number_of(it) for it in written} - {None})
    return [mask, distance, base, offset, move, constant]


@pytest.mark.parametrize("library", ["libc.so.6", "libm.so.6", "libstdc++.so.6", "libatomic.so.1"])
def test_decoder_agrees_with_llvm(build, library):
    listing = output_of("llvm-objdump-19", "--disassemble", "--mattr=+all", LIBRARIES / library)
    line = re.compile(r"^ *(\w+): (\w{8}) +\t([a-z]\S*)\t?(.*?) *(?://.*|<.*)?$", re.MULTILINE)
    instructions = {
        word: (int(address, 16), name, text)
        for address, word, name, text in line.findall(listing)
        if not UNKNOWN.search(f"{name} {text}")
    }
    answers = output_of(*QEMU, build / "print_effects", given="\n".join(instructions)).splitlines()
    assert len(answers) > 500
    wrong = [
        (word, *instruction[1:], answer)
        for (word, instruction), answer in zip(instructions.items(), answers, strict=True)
        if any(
            expected is not None and str(expected) != got
            for expected, got in zip(meaning_of(*instruction), answer.split(), strict=True)
        )
    ]
    assert wrong[:20] == []
