"""Other systems' libraries and programs, unpacked into folders. Nothing is installed."""

import fcntl
import hashlib
import os
import shutil
import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pytest
from compiling import ROOT

CACHE = ROOT / "build-platforms"
EXIT_SKIPPED = 77
LOADERS = {"x86_64": "ld-linux-x86-64.so.2", "aarch64": "ld-linux-aarch64.so.1"}


def made_once(name, recipe, make):
    """The cache's folder for this recipe. `make` creates it, unless an earlier run has."""
    digest = hashlib.sha256(repr(recipe).encode()).hexdigest()[:8]
    folder = CACHE / "roots" / f"{name}-{digest}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with Path(f"{folder}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            make(folder)
            (folder / "complete").touch()
    return folder


@dataclass(frozen=True)
class Root:
    """`prefix` is what the emulator puts before the path of a program's loader."""

    prefix: Path
    loader: Path
    libraries: list[Path]
    programs: Path


@dataclass(frozen=True)
class Debian:
    suite: str
    processor: str
    programs = ("jq", "lua", "perl", "python3", "sqlite3")

    @cached_property
    def root(self):
        architecture = {"x86_64": "amd64", "aarch64": "arm64"}[self.processor]
        packages = "jq,libstdc++6,lua5.4,perl-base,python3,sqlite3"
        command = ["mmdebstrap", "--quiet", "--variant=extract", "--mode=chrootless"]
        command += [f"--architectures={architecture}", f"--include={packages}", self.suite]

        def make(folder):
            subprocess.run([*command, folder], check=True)
            if not (folder / "lib").exists():
                (folder / "lib").symlink_to("usr/lib")

        folder = made_once(f"{self.suite}-{architecture}", command, make)
        libraries = [folder / it / f"{self.processor}-linux-gnu" for it in ("lib", "usr/lib")]
        return Root(folder, libraries[0] / LOADERS[self.processor], libraries, folder / "usr/bin")


@dataclass(frozen=True)
class CondaForge:
    """The glibc of RHEL's rebuilds, with a libstdc++ and programs that run on it."""

    glibc: str
    processor: str

    @property
    def programs(self):
        return ("jq", "lua", "perl", "python3") if self.processor == "x86_64" else ("python3",)

    @cached_property
    def root(self):
        subdir, programs = {
            "x86_64": ("linux-64", ["jq", "lua=5.4", "perl", "python=3.12"]),
            "aarch64": ("linux-aarch64", ["python"]),
        }[self.processor]
        command = ["micromamba", "create", "--quiet", "--yes", "--override-channels", "--no-pyc"]
        command += ["--channel=conda-forge", f"--platform={subdir}"]
        command += [f"sysroot_{subdir}={self.glibc}", "libstdcxx", *programs]

        def make(folder):
            if not shutil.which("micromamba"):
                pytest.exit(f"glibc {self.glibc} needs micromamba on the PATH", EXIT_SKIPPED)
            variables = os.environ | {"CONDA_OVERRIDE_GLIBC": self.glibc}
            subprocess.run([*command, "--prefix", folder], env=variables, check=True)

        folder = made_once(f"glibc-{self.glibc}-{self.processor}", command, make)
        prefix = folder / f"{self.processor}-conda-linux-gnu/sysroot"
        libraries = [prefix / "lib64", folder / "lib"]
        return Root(prefix, libraries[0] / LOADERS[self.processor], libraries, folder / "bin")


def debian_source(package):
    """Uses package lists of its own, because a machine seldom lists Debian's sources."""

    def make(folder):
        (folder / "lists/partial").mkdir(parents=True)
        fields = "deb-src $(REPO_URI) $(RELEASE) main"
        query = ["apt-get", "indextargets", "--format", fields, "Origin: Debian", "Label: Debian"]
        sources = subprocess.check_output([*query, "Codename: bookworm"], text=True)
        (folder / "sources.list").write_text(sources.splitlines()[0] + "\n")
        settings = {
            "Dir::Cache": folder,
            "Dir::Etc::SourceList": folder / "sources.list",
            "Dir::Etc::SourceParts": "-",
            "Dir::State::Lists": folder / "lists",
        }
        apt = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in settings.items())]
        subprocess.run([*apt, "update"], check=True)
        subprocess.run([*apt, "source", "--download-only", package], cwd=folder, check=True)
        archive = next(folder.glob("*.orig.tar.*"))
        subprocess.run(["tar", "-xf", archive, "--strip-components=1"], cwd=folder, check=True)

    return made_once(package, package, make)
