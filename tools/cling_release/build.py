"""Builds a target and packs it."""

import gzip
import os
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from . import ROOT, ReleaseError
from .target import AARCH64, OLDEST_GLIBC, Target
from .toolchain import zig_folder

LINKED_IN = ("libunwind", "libcxx", "libcxxabi")


def run(*command: str | Path) -> None:
    """Standard output is kept for the answer of tools/release."""
    if subprocess.run(command, stdout=sys.stderr, check=False).returncode != 0:
        raise ReleaseError(f"{Path(command[0]).name} failed")


def cmake_settings(target: Target, toolchain: Path) -> dict[str, str | Path]:
    flags = [target.processor.protection_flag]
    flags += [f"-ffile-prefix-map={ROOT}=.", f"-ffile-prefix-map={zig_folder()}=zig"]
    if target.processor == AARCH64:
        # These would be calls into a runtime that older compilers lack.
        flags.append("-mno-outline-atomics")
    page = target.processor.largest_page
    linking = f"-Wl,-z,now,-z,relro,-z,max-page-size={page},-z,common-page-size={page},--as-needed"
    return {
        "CMAKE_TOOLCHAIN_FILE": toolchain / "toolchain.cmake",
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_EXPORT_COMPILE_COMMANDS": "ON",
        "CMAKE_INSTALL_LIBDIR:PATH": "lib",
        "CMAKE_INSTALL_MESSAGE": "NEVER",
        **{f"CMAKE_{language}_FLAGS": shlex.join(flags) for language in ("C", "CXX", "ASM")},
        "CMAKE_EXE_LINKER_FLAGS": f"{linking},--gc-sections",
        # The start files lack the marks, and serve only a library that can be unloaded.
        "CMAKE_SHARED_LINKER_FLAGS": f"{linking} -nostartfiles",
        "BUILD_TESTING": "OFF",
        "CLING_UNWINDER_SOURCE": zig_folder() / "lib/libunwind",
        "CLING_LICENSES": ";".join(f"{zig_folder()}/lib/{name}/LICENSE.TXT" for name in LINKED_IN),
    }


def build(target: Target, toolchain: Path, tree: Path) -> Path:
    """Updates the tree, which runs the self-check, and gives the prefix installed in it."""
    settings = [f"-D{name}={value}" for name, value in cmake_settings(target, toolchain).items()]
    # CMake cannot change the compiler of a tree.
    stamp = tree / "release-settings"
    if not stamp.exists() or stamp.read_text() != str(settings):
        shutil.rmtree(tree, ignore_errors=True)
        run("cmake", "-S", ROOT, "-B", tree, "-GNinja", "--log-level=WARNING", *settings)
        stamp.write_text(str(settings))
    run("cmake", "--build", tree)
    run("cmake", "--install", tree, "--prefix", tree / "prefix")
    # Remove what an earlier commit installed, but leave the rest in place for whoever is using it.
    installed = set(map(Path, (tree / "install_manifest.txt").read_text().splitlines()))
    for file in list((tree / "prefix").rglob("*")):
        if not file.is_dir() and file not in installed:
            file.unlink()
    return tree / "prefix"


def release_time() -> int:
    """That of the last commit, so that the same source gives the same archive."""
    time = os.environ.get("SOURCE_DATE_EPOCH")
    if not time and (ROOT / ".git").exists() and shutil.which("git"):
        command = ["git", "-C", str(ROOT), "log", "-1", "--format=%ct"]
        time = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    if time and not time.strip().isdigit():
        raise ReleaseError(f"SOURCE_DATE_EPOCH must be a number of seconds, not '{time}'")
    return int(time or (ROOT / "CMakeLists.txt").stat().st_mtime)


def pack(prefix: Path, archive: Path) -> None:
    time = release_time()

    def normalize(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid = member.gid = 0
        member.uname = member.gname = "root"
        member.mtime = time
        member.mode = 0o755 if member.mode & 0o100 else 0o644
        return member

    archive.parent.mkdir(parents=True, exist_ok=True)
    with (
        gzip.GzipFile(archive, "wb", mtime=time) as compressed,
        tarfile.open(fileobj=compressed, mode="w") as tar,
    ):
        tar.add(prefix, archive.name.removesuffix(".tar.gz"), filter=normalize)


def make_packages(tree: Path, folder: Path) -> list[Path]:
    """The .deb and the RPM."""
    # dpkg-shlibdeps would ask for this machine's glibc.
    depends = "libc6 (>= {}.{}), python3".format(*OLDEST_GLIBC)
    settings = ("CPACK_DEBIAN_PACKAGE_SHLIBDEPS=OFF", f"CPACK_DEBIAN_PACKAGE_DEPENDS={depends}")
    with tempfile.TemporaryDirectory() as scratch:
        cpack: list[str | Path] = ["cpack", "--config", tree / "CPackConfig.cmake", "-B", scratch]
        run(*cpack, "-G", "DEB;RPM", *(word for setting in settings for word in ("-D", setting)))
        packages = sorted(Path(scratch).glob("cling-malloc*"))
        return [Path(shutil.copy(package, folder)) for package in packages]
