"""The contenders, and how a program is started under each."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from . import mimalloc
from .errors import BenchmarkError

SYSTEM = Path("/usr/lib/x86_64-linux-gnu")
PACKAGED = {
    "jemalloc": SYSTEM / "libjemalloc.so.2",
    "tcmalloc": SYSTEM / "libtcmalloc_minimal.so.4",
    "scudo": Path("/usr/lib/llvm-19/lib/clang/19/lib/linux/libclang_rt.scudo_standalone-x86_64.so"),
}
PEERS = ("jemalloc", "jemalloc:thp:always", "mimalloc", "tcmalloc", "scudo")
MODES = ("hardened", "quarantine", "hardened+quarantine", "detect", "refcount")
SHORTHANDS = {
    **{mode: f"mode={mode}" for mode in MODES},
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
    # The variable that takes the options.
    variable: str = "CLING_OPTIONS"

    @property
    def variables(self) -> dict[str, str]:
        if self.library is None:
            return {}
        return {"LD_PRELOAD": str(self.library), self.variable: self.options}

    @property
    def small_page_variables(self) -> dict[str, str]:
        """These keep Cling and mimalloc from preparing for huge pages that they will not get."""
        own = {"CLING_OPTIONS": f"{self.options},huge_pages=0".lstrip(",")}
        return self.variables | {"MIMALLOC_ALLOW_THP": "0"} | (own if self.variable in own else {})

    @property
    def is_cling(self) -> bool:
        return self.library is not None and self.library.name.startswith("libcling")


GLIBC = Allocator("glibc")
MEMCHECK = Allocator("memcheck", launcher=("valgrind", "--quiet", "--tool=memcheck"))


def expect_replaces_malloc(allocator: Allocator, library: Path) -> None:
    """The loader only warns about a library that it cannot load, and glibc would be measured."""

    def probe(variables: dict[str, str]) -> subprocess.CompletedProcess[str]:
        environment = ENVIRONMENT | allocator.variables | variables
        command = ["cat", "/proc/self/maps"]
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)

    loaded = probe({})
    if loaded.returncode != 0 or str(library.resolve()) not in loaded.stdout:
        raise BenchmarkError(f"{allocator.name} does not load: {loaded.stderr.strip()}")
    if "Invalid conf" in loaded.stderr:
        raise BenchmarkError(f"{allocator.name} ignores its options: {loaded.stderr.strip()}")
    bindings = probe({"LD_DEBUG": "bindings", "LD_BIND_NOW": "1"}).stderr
    for function in ("malloc", "free"):
        owner = re.search(rf"file cat \[0\] to (.*) \[0\]: normal symbol `{function}'", bindings)
        if not owner or owner[1] != str(library):
            raise BenchmarkError(
                f"{allocator.name} loads but does not replace {function}: it would measure glibc"
            )


def find_library(name: str, build: Path) -> Path:
    if "/" in name:
        return Path(name).absolute()
    if name == "cling":
        return build / "lib/libcling.so"
    if name == "mimalloc":
        return mimalloc.library()
    if name not in PACKAGED:
        raise BenchmarkError(f"there is no allocator called '{name}'; see --help")
    return PACKAGED[name]


def find_allocator(name: str, build: Path) -> Allocator:
    if name in SHORTHANDS:
        name = f"cling:{SHORTHANDS[name]}"
    for builtin in (GLIBC, MEMCHECK):
        if name == builtin.name:
            return builtin
    base, _, options = name.partition(":")
    if options and base in PEERS and base != "jemalloc":
        raise BenchmarkError(f"{base} takes no options")
    library = find_library(base, build)
    variable = "MALLOC_CONF" if base == "jemalloc" else Allocator.variable
    allocator = Allocator(name, library, options, variable=variable)
    expect_replaces_malloc(allocator, library)
    return allocator
