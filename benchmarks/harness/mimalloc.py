"""The newest mimalloc, built from its makers' crate. Debian's is years older, and slower."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from .errors import BenchmarkError

VERSION = "3.7.3"
MANIFEST = f"""
[package]
name = "peer"
version = "0.0.0"
[lib]
path = "/dev/null"
[dependencies]
libmimalloc-sys = "={VERSION}"
[workspace]
"""
# Those of the crate's release build with its `override` feature, which replaces operator new too.
FLAGS = [
    "-O3",
    "-DNDEBUG",
    "-DMI_MALLOC_OVERRIDE",
    "-fno-builtin-malloc",
    "-ftls-model=initial-exec",
    "-fvisibility=hidden",
]


def build(library: Path) -> None:
    if not shutil.which("cargo"):
        raise BenchmarkError("fetching mimalloc needs cargo; install it, or pick --allocators")
    print(f"Building mimalloc {VERSION} in {library.parent}", file=sys.stderr)
    library.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=library.parent) as folder:
        Path(folder, "Cargo.toml").write_text(MANIFEST)
        source = "vendor/libmimalloc-sys/mimalloc"
        inputs = [f"-I{source}/include", f"{source}/src/static.c"]
        link = ["cc", "-shared", "-fPIC", "-pthread", *FLAGS, *inputs, "-o", library.name]
        for command in (["cargo", "vendor", "--quiet"], link):
            step = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
            if step.returncode != 0:
                raise BenchmarkError(f"mimalloc does not build: {step.stderr.strip()}")
        # Another run sees the whole file or none.
        Path(folder, library.name).replace(library)


def library() -> Path:
    """The first use builds it, in the user's cache folder."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    path = cache.absolute() / "cling" / f"libmimalloc-{VERSION}.so"
    if not path.exists():
        build(path)
    return path
