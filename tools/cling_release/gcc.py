"""A toolchain in which GCC compiles the library, against the sysroot of toolchain.py.

For x86-64, Clang runs out of registers on the fast path, which then takes a sixth more
instructions. Clang still links, and compiles cling-run, which needs the code of a C++ library.
"""

import shlex
from functools import partial
from pathlib import Path

from .target import Target
from .toolchain import compiler_flags, made_once, write_script

# libstdc++'s headers are configured for the machine's glibc. These let them compile. The library
# uses nothing that they touch, and would fail to link if it did.
STAND_INS = {
    "bits/c++config.h": "#include_next <bits/c++config.h>\n"
    "#undef _GLIBCXX_USE_PTHREAD_COND_CLOCKWAIT\n",
    "sys/single_threaded.h": 'extern "C" char __libc_single_threaded;\n',
}


def make_toolchain(target: Target, clang: Path, folder: Path) -> None:
    only_for_clang = ("--target", "-B", "-L", "-nostdlibinc", "--rtlib", "--unwindlib", "-fuse-ld")
    flags = [flag for flag in compiler_flags(target, clang) if not flag.startswith(only_for_clang)]
    for name, text in STAND_INS.items():
        (folder / "include" / name).parent.mkdir(parents=True)
        (folder / "include" / name).write_text(text)
    flags += ["-isystem", f"{folder}/include"]
    if target.is_musl:
        flags += ["-D__GLIBC_PREREQ(major,minor)=0", "-D__locale_t=locale_t"]
    for name, driver in (("cc", "gcc"), ("c++", "g++")):
        command = [f"/usr/bin/{target.processor.name}-linux-gnu-{driver}", *flags]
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
    inputs = [Path(__file__), clang / "toolchain.cmake"]
    return made_once(f"{target}-gcc", inputs, partial(make_toolchain, target, clang))
