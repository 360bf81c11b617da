"""Inputs that are too large to keep. Each function fills a folder, the same way every time."""

import random
import shutil
import threading
from collections.abc import Callable
from pathlib import Path

from .model import Settings
from .process import output_of

WORKLOADS = Path(__file__).resolve().parent.parent / "workloads"

Generator = Callable[[Path], None]

# Runs that share a core start at once.
GENERATING = threading.Lock()


def generated(settings: Settings, generate: Generator) -> Path:
    folder = settings.scratch / generate.__name__
    with GENERATING:
        if not folder.exists():
            folder.mkdir()
            generate(folder)
    return folder


def wasm_module(folder: Path) -> None:
    """Functions of nested loops and branches, as a compiler leaves them before it optimises."""
    choose = random.Random(1)

    def value(depth: int) -> str:
        if depth == 0:
            local, constant = choose.randrange(8), choose.randrange(99)
            return choose.choice([f"(local.get {local})", f"(i32.const {constant})"])
        operation = choose.choice(["load", "add", "sub", "mul", "and", "xor", "shl", "lt_u"])
        second = "" if operation == "load" else value(depth - 1)
        return f"(i32.{operation} {value(depth - 1)} {second})"

    def statement(depth: int) -> str:
        match choose.randrange(5 if depth else 2):
            case 0:
                return f"(local.set {choose.randrange(8)} {value(2)})"
            case 1:
                return f"(i32.store {value(1)} {value(1)})"
            case 2:
                return f"(loop {block(depth - 1)} (br_if 0 {value(1)}))"
            case _:
                return f"(if {value(1)} (then {block(depth - 1)}) (else {block(depth - 1)}))"

    def block(depth: int) -> str:
        return " ".join(statement(depth) for _ in range(3))

    signature = "(param i32 i32 i32 i32) (result i32) (local i32 i32 i32 i32)"
    functions = (f'(func (export "f{i}") {signature} {block(2)} {value(2)})\n' for i in range(1500))
    (folder / "module.wat").write_text(f"(module (memory 1)\n{''.join(functions)})\n")


def polytope(folder: Path) -> None:
    """Points in seven dimensions, whose convex hull is wanted in GMP's integers."""
    choose, count = random.Random(1), 120
    points = (" ".join(str(choose.randrange(-99, 99)) for _ in range(7)) for _ in range(count))
    lines = ["amb_space 8", f"polytope {count}", *points, "BigInt", "SupportHyperplanes\n"]
    (folder / "hull.in").write_text("\n".join(lines))
    (folder / "hull.out").symlink_to("/dev/stdout")


def debug_information(folder: Path) -> None:
    """A library of many units that each describe the same structures, as if from one header."""
    choose = random.Random(1)

    def structure(index: int) -> str:
        types = ["char", "short", "int", "long", f"struct s{choose.randrange(index + 1)}*"]
        members = (
            f"{choose.choice(types)} m{it}{choose.choice(['', '', '[3]'])};"
            for it in range(choose.randrange(2, 16))
        )
        return f"struct s{index} {{ {' '.join(members)} }};\n"

    (folder / "types.c").write_text("".join(map(structure, range(2000))))
    output_of(["cc", "-g", "-fno-eliminate-unused-debug-types", "-c", "types.c"], folder)
    units = ["types.o"] * 48
    output_of(["cc", "-shared", "-nostdlib", *units, "-o", "types.so"], folder)


def configure_script(folder: Path) -> None:
    shutil.copy(WORKLOADS / "configure.ac", folder)
    output_of(["autoconf"], folder)
    output_of(["autoheader"], folder)


def small_sources(folder: Path) -> None:
    """Each file has one function, which calls that of the next."""
    shutil.copy(WORKLOADS / "small_files.mk", folder)
    count = 40
    for index in range(count):
        (folder / f"step{index}.c").write_text(f"""
            #include <stdio.h>
            #include <string.h>
            void step{index + 1}(const char*);
            void step{index}(const char* text) {{
              char longer[256];
              snprintf(longer, sizeof longer, "%s %zu", text, strlen(text));
              {f"step{index + 1}" if index + 1 < count else "puts"}(longer);
            }}
            {'int main(void) { step0(""); }' if index == 0 else ""}
        """)
