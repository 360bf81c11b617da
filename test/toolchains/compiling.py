"""Builds programs with any compiler and flags, and the black-box cases among them."""

import fcntl
import shlex
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
CASES = ROOT / "test/cases"

RULES = """
rule compile
  command = $line -MD -MF $out.d -c $in -o $out
  depfile = $out.d
rule link
  command = $driver $in $rest -o $out
"""


@dataclass(frozen=True)
class Compiler:
    name: str
    cc: str
    cxx: str


def escaped(path):
    return str(path).replace("$", "$$").replace(" ", "$ ").replace(":", "$:")


def words(*arguments):
    return shlex.join(map(str, arguments)).replace("$", "$$")


@cache
def run_ninja(folder, plan):
    """Gives what went wrong, if anything. A plan is tried once, however many tests need it."""
    (folder / "build.ninja").write_text(plan)
    command = ["ninja", "--quiet", "-j1"]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    return result.returncode and result.stdout + result.stderr


@dataclass(frozen=True)
class Tree:
    """A folder in which each source is compiled once, for all the programs that have it."""

    folder: Path
    compiler: Compiler
    flags: str

    def driver(self, sources):
        if all(source.suffix == ".c" for source in sources):
            return words(*shlex.split(f"{self.compiler.cc} {self.flags}"))
        return words(
            *shlex.split(f"{self.compiler.cxx} -std=c++20 -fsized-deallocation {self.flags}")
        )

    def build(self, name, sources, *linking):
        """The program is linked again whenever a Path in `linking` has changed."""
        objects = {it: f"{it.parent.name}-{it.name}.o" for it in sources}
        plan = RULES + "".join(
            f"build {output}: compile {escaped(source)}\n  line = {self.driver([source])}\n"
            for source, output in objects.items()
        )
        libraries = " ".join(escaped(it) for it in linking if isinstance(it, Path))
        plan += f"build {name}: link {' '.join(objects.values())} | {libraries}\n"
        plan += f"  driver = {self.driver(sources)}\n  rest = {words(*linking)}\n"

        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if failure := run_ninja(self.folder, plan):
                pytest.fail(f"cannot build {name}: {failure}", pytrace=False)
        return self.folder / name


# As test/cases/CMakeLists.txt has them, but for the level of optimisation.
CASE_FLAGS = f"-fno-builtin -D_GNU_SOURCE -U_FORTIFY_SOURCE -w -I{shlex.quote(str(CASES))}"
WRAPPER_CASES = ["isolation/wrappers.cpp", "isolation/wrapper_shapes.cpp"]
DIRECT_CASES = ["isolation/freed_memory.cpp", "isolation/sites.cpp"]


def case_libraries(tree):
    """Builds the plugins that the cases open, and gives the library that they link."""

    def build(folder, source, name, flags="", *linking):
        options = tree.flags.replace("-no-pie", "") + f" -fPIC {flags}"
        sources = [CASES / "support" / source]
        return Tree(tree.folder / folder, tree.compiler, options).build(
            f"../{name}", sources, "-shared", "-s", *linking
        )

    base = "--image-base" if "clang" in tree.compiler.name else "-Ttext-segment"
    for number, frame in (("1", 262144), ("2", 8192)):
        flags = f"-O2 -DFRAME={frame} -fno-stack-clash-protection"
        build(number, "plugin.c", f"plugin-{number}.so", flags, f"-Wl,{base}=0x10000000")
    build("shared", "waiting_plugin.c", "waiting-plugin.so")
    return build("shared", "linked.c", "liblinked.so", "", "-Wl,-soname,liblinked.so").resolve()


def build_cases(tree, name, sources, *linking, is_static=False):
    sources = [CASES / source for source in (*sources, "support/case.c")]
    if is_static:
        return tree.build(name, [*sources, CASES / "support/linked.c"], *linking)
    return tree.build(name, sources, *linking, case_libraries(tree), "-Wl,-rpath,$ORIGIN")
