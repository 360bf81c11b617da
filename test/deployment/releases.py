"""What tools/release makes, and the recipes of docs/deployment.md."""

import os
import re
import subprocess
from functools import cache
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
APP = Path(__file__).with_name("app.c")
GLIBC, MUSL = "x86_64-linux-gnu", "x86_64-linux-musl"
ARM_TARGETS = ["aarch64-linux-gnu", "aarch64-linux-musl"]


def attempt(*command, timeout=1800, **variables):
    return subprocess.run(
        list(map(str, command)),
        env=os.environ | {name: str(value) for name, value in variables.items()},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout,
        check=False,
    )


def output_of(result):
    assert result.returncode == 0, result.stdout[-5000:] + result.stderr[-5000:]
    return result.stdout


def run(*command, **variables):
    return output_of(attempt(*command, **variables))


def install(*packages):
    """For the slow tests, so that CI need not."""
    run(SOURCE / "tools/install-dependencies", *(f"--package={name}" for name in packages))


@cache
def release(target):
    """The archive and, for glibc, the packages, by their last suffix."""
    packages = ["--packages"] if target.endswith("gnu") else []
    paths = map(Path, run(SOURCE / "tools/release", *packages, target).splitlines())
    return {path.suffix: path for path in paths}


@cache
def toolchain(target):
    return Path(run(SOURCE / "tools/release", "--toolchain", target).strip())


def unpack(target, folder):
    folder.mkdir(parents=True)
    run("tar", "-xf", release(target)[".gz"], "--strip-components=1", "-C", folder)
    return folder


def build_app(target, output, *flags):
    run(toolchain(target) / "cc", "-O2", "-g", "-Wl,--build-id", APP, *flags, "-o", output)
    return output


def copy_source(folder):
    """The files as they are now, whether or not they have been committed."""
    listing = ["ls-files", "--cached", "--others", "--exclude-standard"]
    names = [
        it for it in run("git", "-C", SOURCE, *listing).splitlines() if (SOURCE / it).is_file()
    ]
    folder.mkdir(parents=True)
    subprocess.run(
        ["cp", "--parents", "--target-directory", folder, *names], cwd=SOURCE, check=True
    )
    return folder


def recipe(language, words):
    """The one block of the manual in this language that has these words."""
    manual = (SOURCE / "docs/deployment.md").read_text()
    blocks = re.findall(rf"```{language}\n(.*?)```", manual, re.DOTALL)
    (block,) = (block for block in blocks if words in block)
    return block
