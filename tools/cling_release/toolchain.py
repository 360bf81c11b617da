"""Makes a toolchain for a target: Debian's Clang and lld, with a sysroot of the target's own.

Zig supplies the headers, libc++ and the stubs of an old glibc. Debian supplies musl and the
compiler's runtime. Zig does not compile Cling itself: its driver drops linker options that Cling
needs, and cannot load the plugin.
"""

import fcntl
import hashlib
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from . import PACKAGE, ReleaseError
from .target import OLDEST_GLIBC, X86_64, Target

LLVM = Path("/usr/lib/llvm-19/bin")
REQUIREMENTS = PACKAGE / "requirements.txt"

# Zig has no __config_site, and passes these when it builds libc++.
LIBCXX_SETTINGS = (
    "ABI_VERSION=1 ABI_NAMESPACE=__1 HAS_THREADS=1 HAS_MONOTONIC_CLOCK HAS_TERMINAL "
    "DISABLE_VISIBILITY_ANNOTATIONS HAS_VENDOR_AVAILABILITY_ANNOTATIONS=0 HAS_FILESYSTEM=1 "
    "HAS_RANDOM_DEVICE HAS_LOCALIZATION HAS_UNICODE HAS_WIDE_CHARACTERS PSTL_BACKEND_SERIAL "
    "HARDENING_MODE_DEFAULT=_LIBCPP_HARDENING_MODE_NONE"
)


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "cling-malloc"
    return Path(os.environ.get("CLING_TOOLCHAINS") or default).resolve()


def made_once(name: str, inputs: list[Path], make: Callable[[Path], None]) -> Path:
    """The cache's folder for these inputs. `make` fills it, unless an earlier run has."""
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in inputs)).hexdigest()[:8]
    folder = cache_folder() / f"{name}-{digest}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with Path(f"{folder}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            print(f"release: making {folder}", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            make(folder)
            (folder / "complete").touch()
    return folder


def output_of(*command: str | Path, folder: Path | None = None) -> str:
    result = subprocess.run(
        command,
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    if result.returncode != 0:
        raise ReleaseError(f"{shlex.join(map(str, command))} failed:\n{result.stdout}")
    return result.stdout


def zig_folder() -> Path:
    def install(folder: Path) -> None:
        pip = ("/usr/bin/python3", "-m", "pip", "install", "--no-compile", "--only-binary=:all:")
        output_of(*pip, "--target", folder, "--requirement", REQUIREMENTS)

    return made_once("zig", [REQUIREMENTS], install) / "ziglang"


def unpack_debian_packages(target: Target, names: list[str], into: Path) -> None:
    """Uses package lists of its own, so the machine need not know the architecture."""
    architecture = target.processor.debian_name
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "lists/partial").mkdir(parents=True)
        (folder / "status").touch()
        settings = {
            "APT::Architecture": architecture,
            "APT::Architectures": architecture,
            "Dir::Cache": folder,
            "Dir::State::Lists": folder / "lists",
            "Dir::State::status": folder / "status",
        }
        apt = ["apt-get", *(f"-o{name}={value}" for name, value in settings.items())]
        # A source that fails matters only if the download does.
        subprocess.run([*apt, "update"], capture_output=True, check=False)
        output_of(*apt, "download", *names, folder=folder)
        for package in folder.glob("*.deb"):
            output_of("dpkg-deb", "--extract", package, into)


def add_libraries_of_zig(target: Target, libraries: Path) -> None:
    """Zig builds them on demand, into its own cache; its command for the linker says where."""
    version = "" if target.is_musl else ".{}.{}".format(*OLDEST_GLIBC)
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "empty.cpp").write_text("int main() {}\n")
        zig = ("env", "ZIG_VERBOSE_LINK=1", f"ZIG_GLOBAL_CACHE_DIR={cache_folder()}/zig-cache")
        flags = (f"--target={target}{version}", "-O2", "-s", "-dynamic", "-fPIE", "-pie")
        log = output_of(
            *zig, zig_folder() / "zig", "c++", *flags, "empty.cpp", folder=Path(scratch)
        )
    wanted = ["libc++.a", "libc++abi.a", "libunwind.a"]
    if not target.is_musl:
        wanted += ["Scrt1.o", "libc_nonshared.a", "libc.so.6", "libm.so.6", "libdl.so.2"]
        wanted += ["libpthread.so.0", "librt.so.1", "libutil.so.1", "libld.so.2"]
    command = [line for line in log.splitlines() if line.startswith("ld.lld")][-1]
    built = {Path(word).name: word for word in command.split()}
    for name in wanted:
        shutil.copy(built[name], libraries)
    (libraries / "libc++.a").rename(libraries / "libc++core.a")
    (libraries / "libc++.a").write_text("GROUP(libc++core.a libc++abi.a libunwind.a)\n")


def add_glibc(libraries: Path) -> None:
    for name in ("m", "dl", "pthread", "rt", "util"):
        (libraries / f"lib{name}.so").symlink_to(next(libraries.glob(f"lib{name}.so.*")).name)
    # Today's glibc has all of these in libc, and programs count on that.
    (libraries / "libc.so").write_text(
        "GROUP(libc.so.6 libc_nonshared.a AS_NEEDED(libld.so.2 -lpthread -ldl -lrt))\n"
    )
    (libraries / "crt1.o").symlink_to("Scrt1.o")
    for name in ("crti.o", "crtn.o"):
        (libraries / name).write_text("/* Nothing uses .init or .fini. */\n")


def add_musl(target: Target, unpacked: Path, libraries: Path) -> None:
    for file in unpacked.glob(f"**/lib/{target}/*"):
        if not file.is_symlink():
            shutil.copy(file, libraries)
    (libraries / f"ld-musl-{target.processor.name}.so.1").symlink_to("libc.so")


def add_compiler_runtime(target: Target, unpacked: Path, libraries: Path) -> None:
    """Under GCC's names, which Clang looks for in a sysroot."""
    aliases = {
        "libclang_rt.builtins": ["libgcc.a"],
        "clang_rt.crtbegin": ["crtbegin.o", "crtbeginS.o", "crtbeginT.o"],
        "clang_rt.crtend": ["crtend.o", "crtendS.o"],
    }
    for source, names in aliases.items():
        for name in names:
            shutil.copy(
                next(unpacked.glob(f"**/{source}-{target.processor.name}.[ao]")), libraries / name
            )


def make_sysroot(target: Target, folder: Path) -> None:
    libraries = folder / "lib"
    libraries.mkdir()
    add_libraries_of_zig(target, libraries)
    with tempfile.TemporaryDirectory() as scratch:
        musl = ["musl", "musl-dev"] if target.is_musl else []
        unpack_debian_packages(target, ["libclang-rt-19-dev", *musl], Path(scratch))
        add_compiler_runtime(target, Path(scratch), libraries)
        if target.is_musl:
            add_musl(target, Path(scratch), libraries)
        else:
            add_glibc(libraries)


def compiler_flags(target: Target, folder: Path) -> list[str]:
    kernel = "x86" if target.processor == X86_64 else "aarch64"
    libc = (target, "generic-musl") if target.is_musl else (f"{kernel}-linux-gnu", "generic-glibc")
    flags = [f"--target={target}", f"--sysroot={folder}", f"-B{folder}/lib", f"-L{folder}/lib"]
    for name in (*libc, f"{kernel}-linux-any", "any-linux-any"):
        flags += ["-idirafter", f"{zig_folder()}/lib/libc/include/{name}"]
    if not target.is_musl:
        flags.append(f"-D__GLIBC_MINOR__={OLDEST_GLIBC[1]}")
    return [*flags, "-nostdlibinc", "--rtlib=libgcc", "--unwindlib=none", "-fuse-ld=lld"]


def cxx_flags(target: Target) -> list[str]:
    settings = [*LIBCXX_SETTINGS.split(), f"HAS_MUSL_LIBC={int(target.is_musl)}"]
    flags = ["-stdlib=libc++", *(f"-D_LIBCPP_{setting}" for setting in settings)]
    for name in ("libcxx", "libcxxabi"):
        flags += ["-stdlib++-isystem", f"{zig_folder()}/lib/{name}/include"]
    return flags


def emulator(target: Target, folder: Path) -> list[str]:
    if not target.needs_emulator:
        return []
    root = folder if target.is_musl else f"/usr/{target}"
    return [f"qemu-{target.processor.name}", "-L", str(root)]


def write_script(path: Path, text: str) -> None:
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def make_toolchain(target: Target, folder: Path) -> None:
    make_sysroot(target, folder)
    common = compiler_flags(target, folder)
    for name, driver, flags in (("cc", "clang", []), ("c++", "clang++", cxx_flags(target))):
        # Clang does not warn of the unused flags of a configuration file.
        configuration = folder / f"{name}.cfg"
        configuration.write_text(shlex.join(common + flags) + "\n")
        command = shlex.join([str(LLVM / driver), f"--config={configuration}"])
        write_script(folder / name, f'exec {command} "$@"')

    runner = emulator(target, folder)
    # The emulator is itself a program, which must not be the one to preload.
    preload = 'QEMU_SET_ENV="$1"' if runner else '"$1"'
    write_script(
        folder / "run",
        "# usage: run [NAME=VALUE]... PROGRAM [ARGUMENT]...\n"
        f'while :; do case $1 in LD_PRELOAD=*) export {preload} ;; [A-Z]*=*) export "$1" ;;\n'
        f'  *) exec {shlex.join(runner)} "$@" ;; esac; shift; done',
    )

    settings = {
        "SYSTEM_NAME": "Linux",
        "SYSTEM_PROCESSOR": target.processor.name,
        "C_COMPILER": folder / "cc",
        "CXX_COMPILER": folder / "c++",
        "ASM_COMPILER": folder / "cc",
        "CROSSCOMPILING_EMULATOR": ";".join(runner or ["env"]),
    }
    tools = {name: f"llvm-{name.lower()}" for name in ("AR", "RANLIB", "NM", "OBJCOPY", "STRIP")}
    (folder / "toolchain.cmake").write_text(
        "".join(f"set(CMAKE_{name} [[{value}]])\n" for name, value in settings.items())
        + "".join(
            f'set(CMAKE_{name} {LLVM / tool} CACHE FILEPATH "")\n'
            for name, tool in (tools | {"LINKER": "ld.lld"}).items()
        )
    )


def toolchain_for(target: Target) -> Path:
    """A folder with cc, c++, run and toolchain.cmake."""
    return made_once(str(target), [Path(__file__), REQUIREMENTS], partial(make_toolchain, target))
