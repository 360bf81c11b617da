"""A toolchain in which GCC compiles the library, against the sysroot of toolchain.py.

For x86-64, Clang runs out of registers on the fast path, which then takes a sixth more
instructions. For aarch64, Clang 19 leaves BTI's mark off a catch block, where a new libgcc faults.
Clang still links, and compiles cling-run, which needs the code of a C++ library.
"""

import os
import re
import shlex
from functools import partial
from pathlib import Path

from .target import Target
from .toolchain import compiler_flags, made_once, output_of, write_script

# libstdc++'s headers are configured for the machine's glibc. These let them compile. The library
# uses nothing that they touch, and would fail to link if it did.
STAND_INS = {
    "bits/c++config.h": "#include_next <bits/c++config.h>\n"
    "#undef _GLIBCXX_USE_PTHREAD_COND_CLOCKWAIT\n",
    "sys/single_threaded.h": 'extern "C" char __libc_single_threaded;\n',
}


def gcc_for(target: Target, driver: str) -> Path:
    return Path(f"/usr/bin/{target.processor.name}-linux-gnu-{driver}")


def own_headers(compiler: Path, language: str) -> list[str]:
    """The flags for the folders that a compiler searches, less those of its libc."""
    log = output_of("env", "LC_ALL=C", compiler, "-x", language, "-E", "-v", os.devnull)
    folders = re.findall(r"^ (\S*/(?:c\+\+/\S+|\d+/include))$", log, re.MULTILINE)
    return ["-nostdinc", *(f"-isystem{os.path.normpath(folder)}" for folder in folders)]


def make_toolchain(target: Target, clang: Path, folder: Path) -> None:
    only_for_clang = ("--target", "-B", "-L", "-nostdlibinc", "--rtlib", "--unwindlib", "-fuse-ld")
    flags = [flag for flag in compiler_flags(target, clang) if not flag.startswith(only_for_clang)]
    for name, text in STAND_INS.items():
        (folder / "include" / name).parent.mkdir(parents=True)
        (folder / "include" / name).write_text(text)
    flags += ["-isystem", f"{folder}/include"]
    if target.is_musl:
        flags += ["-D__GLIBC_PREREQ(major,minor)=0", "-D__locale_t=locale_t"]
    for name, driver, language in (("cc", "gcc", "c"), ("c++", "g++", "c++")):
        compiler = gcc_for(target, driver)
        command = [str(compiler), *flags, *own_headers(compiler, language)]
        write_script(folder / name, f'exec {shlex.join(command)} "$@"')
        # CMake puts a launcher before the compiler, which this one replaces.
        write_script(folder / f"clang-{name}", f'shift; exec {shlex.quote(str(clang / name))} "$@"')
        # For clang-tidy.
        (folder / f"{name}.cfg").symlink_to(clang / f"{name}.cfg")
    settings = {
        "CMAKE_C_COMPILER": folder / "cc",
        "CMAKE_CXX_COMPILER": folder / "c++",
        "CMAKE_ASM_COMPILER": folder / "cc",
        "CMAKE_C_LINKER_LAUNCHER": folder / "clang-cc",
        "CMAKE_CXX_LINKER_LAUNCHER": folder / "clang-c++",
        "CMAKE_TRY_COMPILE_TARGET_TYPE": "STATIC_LIBRARY",
        "CLING_RUN_COMPILER_LAUNCHER": folder / "clang-c++",
    }
    (folder / "toolchain.cmake").write_text(
        f"include([[{clang}/toolchain.cmake]])\n"
        + "".join(f"set({name} [[{value}]])\n" for name, value in settings.items())
    )


def gcc_toolchain_for(target: Target, clang: Path) -> Path:
    inputs = [Path(__file__), clang / "toolchain.cmake", gcc_for(target, "g++")]
    return made_once(f"{target}-gcc", inputs, partial(make_toolchain, target, clang))
