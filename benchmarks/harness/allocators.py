"""The contenders, and how a program is started under each."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

from .errors import BenchmarkError

SYSTEM = Path("/usr/lib/x86_64-linux-gnu")
PEERS = {
    "jemalloc": SYSTEM / "libjemalloc.so.2",
    "mimalloc": SYSTEM / "libmimalloc.so.2",
    "scudo": Path("/usr/lib/llvm-19/lib/clang/19/lib/linux/libclang_rt.scudo_standalone-x86_64.so"),
}
SHORTHANDS = {
    **{mode: f"mode={mode}" for mode in ("hardened", "quarantine", "detect", "refcount")},
    **{sites: f"sites={sites}" for sites in ("caller", "none")},
}
DEFAULT = ["glibc", *PEERS, "cling", "cling:sites=caller", "cling:sites=none"]

# Nothing in the caller's environment reaches a measured program.
ENVIRONMENT = {"PATH": "/usr/bin:/bin:/usr/sbin", "LC_ALL": "C"}


@dataclass(frozen=True)
class Allocator:
    name: str
    library: Path | None = None
    options: str = ""
    launcher: tuple[str, ...] = ()

    @property
    def variables(self) -> dict[str, str]:
        if self.library is None:
            return {}
        return {"LD_PRELOAD": str(self.library), "CLING_OPTIONS": self.options}

    @property
    def is_cling(self) -> bool:
        return self.library is not None and self.library.name.startswith("libcling")


GLIBC = Allocator("glibc")
MEMCHECK = Allocator("memcheck", launcher=("valgrind", "--quiet", "--tool=memcheck"))


def expect_loads(allocator: Allocator, library: Path) -> None:
    """The loader only warns about a library that it cannot preload, and glibc would be measured."""
    probe = subprocess.run(
        ["cat", "/proc/self/maps"],
        env=ENVIRONMENT | allocator.variables,
        capture_output=True,
        text=True,
        check=False,
    )
    if probe.returncode != 0 or str(library.resolve()) not in probe.stdout:
        raise BenchmarkError(f"{allocator.name} does not load: {probe.stderr.strip()}")


def find_allocator(name: str, build: Path) -> Allocator:
    if name in SHORTHANDS:
        name = f"cling:{SHORTHANDS[name]}"
    for builtin in (GLIBC, MEMCHECK):
        if name == builtin.name:
            return builtin
    base, _, options = name.partition(":")
    library = {**PEERS, "cling": build / "lib/libcling.so"}.get(base)
    if library is None and "/" not in base:
        raise BenchmarkError(f"there is no allocator called '{base}'; see --help")
    library = library or Path(base).absolute()
    allocator = Allocator(name, library, options)
    expect_loads(allocator, library)
    return allocator
