"""The platforms that Cling is released for."""

import platform
from dataclasses import dataclass

OLDEST_GLIBC = (2, 28)


@dataclass(frozen=True)
class Processor:
    name: str
    debian_name: str
    glibc_loader: str
    largest_page: int
    # What protects indirect jumps and returns: the compiler's flag, and readelf's words for it.
    protection_flag: str
    protection_marks: tuple[str, ...]


X86_64 = Processor(
    "x86_64", "amd64", "ld-linux-x86-64.so.2", 4096, "-fcf-protection=full", ("IBT", "SHSTK")
)
AARCH64 = Processor(
    "aarch64",
    "arm64",
    "ld-linux-aarch64.so.1",
    65536,
    "-mbranch-protection=standard",
    ("BTI", "PAC"),
)


@dataclass(frozen=True)
class Target:
    processor: Processor
    abi: str

    def __str__(self) -> str:
        return f"{self.processor.name}-linux-{self.abi}"

    @property
    def is_musl(self) -> bool:
        return self.abi == "musl"

    @property
    def needs_emulator(self) -> bool:
        return self.processor.name != platform.machine()

    @property
    def libc_files(self) -> set[str]:
        """What a released file may need."""
        # musl's loader takes any name that starts with "libc." for itself, Alpine's too.
        if self.is_musl:
            return {"libc.so"}
        return {"libc.so.6", "libpthread.so.0", "libdl.so.2", self.processor.glibc_loader}


TARGETS = {
    str(target): target
    for target in (Target(cpu, abi) for abi in ("gnu", "musl") for cpu in (X86_64, AARCH64))
}
