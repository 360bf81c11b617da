"""Root file systems, in which a command runs as process 1 with no mounts but its own."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from releases import MUSL, attempt, output_of, run, toolchain

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can make a root file system")
PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"


@dataclass(frozen=True)
class Root:
    folder: Path

    def __post_init__(self):
        run("musl-gcc", "-static", Path(__file__).with_name("enter.c"), "-o", self / "enter")

    def __truediv__(self, path):
        return self.folder / path.lstrip("/")

    def command(self, *words, proc=True, **variables):
        variables = {"PATH": PATH, "HOME": "/root", "DEBIAN_FRONTEND": "noninteractive"} | variables
        unshare = ["unshare", "--mount", "--pid", "--kill-child", f"--root={self.folder}"]
        settings = [f"{name}={value}" for name, value in variables.items()]
        # The variables are for the command alone, and a root may have no env(1) of its own.
        return [*unshare, *["--mount-proc"] * proc, "/enter", *settings, "--", *words]

    def attempt(self, script, **settings):
        return attempt(*self.command("sh", "-ec", script, **settings))

    def run(self, script, **settings):
        return output_of(self.attempt(script, **settings))

    def files(self):
        return {path for top in ("usr", "etc", "opt") for path in (self / top).rglob("*")}


def debian(suite, folder, *packages):
    include = [f"--include={','.join(packages)}"] if packages else []
    run("mmdebstrap", "--quiet", "--variant=apt", *include, suite, folder)
    root = Root(folder)
    # It reaches the package sources as this machine does.
    shutil.copy("/etc/hosts", root / "etc")
    if (certificates := Path("/usr/local/share/ca-certificates")).exists():
        shutil.copytree(certificates, root / str(certificates), dirs_exist_ok=True)
    return root


def empty(folder):
    for name in ("proc", "usr/bin"):
        (folder / name).mkdir(parents=True)
    return Root(folder)


def musl_only(folder):
    """Laid out as Alpine is, which has no file named libc.so."""
    root = empty(folder)
    (root / "lib").mkdir()
    shutil.copy(toolchain(MUSL) / "lib/libc.so", root / "lib/ld-musl-x86_64.so.1")
    (root / "lib/libc.musl-x86_64.so.1").symlink_to("ld-musl-x86_64.so.1")
    return root
