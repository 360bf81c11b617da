"""The compilers of the test programs. Each function takes the processor."""

import shlex
import subprocess
from functools import cache
from pathlib import Path

from compiling import ROOT, Compiler
from roots import CondaForge

HERE = Path(__file__).resolve().parent


@cache
def from_release(target, option):
    command = [ROOT / "tools/release", option, target]
    return Path(subprocess.check_output(command, text=True).strip())


def gcc(processor):
    triple = f"{processor}-linux-gnu"
    return Compiler(f"{triple}-gcc", f"{triple}-gcc", f"{triple}-g++")


def clang(processor):
    flags = f"--target={processor}-linux-gnu -fuse-ld=lld-19"
    return Compiler(f"{processor}-linux-gnu-clang", f"clang-19 {flags}", f"clang++-19 {flags}")


@cache
def old_gcc(processor):
    """Debian's GCC and its C++ headers, with glibc 2.28 in place of Debian's."""
    host, root = gcc(processor), CondaForge("2.28", processor).root
    listing = subprocess.run(
        [host.cxx, "-E", "-v", "-xc++", "/dev/null"], capture_output=True, text=True, check=True
    ).stderr
    folders = [Path(it.strip()).resolve() for it in listing.splitlines() if it.startswith(" /")]
    cxx_headers = [f"-isystem{it}" for it in folders if "c++" in it.parts and it.is_dir()]
    c_headers = [f"-isystem{it}" for it in folders if "lib" in it.parts and it.is_dir()]
    flags = [*c_headers, f"-isystem{root.prefix}/usr/include", "-nostdinc", "-pthread"]
    flags += [f"--sysroot={root.prefix}", f"-B{root.prefix}/usr/lib64", f"-L{root.libraries[1]}"]
    flags += [f"-L{root.prefix}/usr/lib64", f"-Wl,-rpath-link,{root.libraries[0]}"]
    cxx = [host.cxx, *cxx_headers, *flags, f"-include{HERE}/programs/old_glibc.h"]
    return Compiler(f"{host.name}-2.28", shlex.join([host.cc, *flags]), shlex.join(cxx))


def release_clang(target):
    folder = from_release(target, "--toolchain")
    cc, cxx = (shlex.quote(str(folder / name)) for name in ("cc", "c++"))
    return Compiler(f"{target}-release-clang", cc, cxx)


def old_clang(processor):
    return release_clang(f"{processor}-linux-gnu")


def musl_clang(processor):
    return release_clang(f"{processor}-linux-musl")


def musl_gcc(processor):
    """Debian has no libstdc++ for musl, so this one is for C alone."""
    return Compiler(f"{processor}-linux-musl-gcc", f"{processor}-linux-musl-gcc", "")
