"""One description for each platform. docs/platforms.md has the same list."""

from dataclasses import dataclass, replace

from compilers import clang, gcc, musl_clang, musl_gcc, old_clang, old_gcc
from roots import CondaForge, Debian


@dataclass(frozen=True)
class Platform:
    # Of tools/release.
    target: str
    # The first builds the cases and the last the programs in C.
    compilers: tuple
    # "preloaded", "linked", "static" or "static-pie".
    link: str = "preloaded"
    # Supplies the loader, the libraries and the real programs.
    system: Debian | CondaForge | None = None
    # The options of qemu-user.
    qemu: str = ""
    # Or the kernel for guest/boot.
    kernel: str = ""
    # More facts for skips.py.
    facts: str = ""
    # The recipe of docs/platforms.md to try.
    rust: str = ""

    @property
    def processor(self):
        return self.target.split("-")[0]

    @property
    def is_static(self):
        return self.link.startswith("static")

    @property
    def traits(self):
        derived = [*self.target.split("-"), self.link, *self.link.split("-")]
        return {*derived, *self.facts.split(), *(["qemu-user"] if self.qemu else [])}


X86, ARM = "x86_64", "aarch64"
NEW, OLD = (gcc, clang), (old_gcc, old_clang)
PLAIN_ARM = "-cpu cortex-a53"
# The architecture's own cipher for signatures is several times slower to emulate.
ARM_WITH_PAC = "-cpu max,pauth-impdef=on"

X86_GLIBC = Platform("x86_64-linux-gnu", NEW)
X86_MUSL = Platform("x86_64-linux-musl", (musl_clang, musl_gcc))
ARM_GLIBC = Platform("aarch64-linux-gnu", NEW, system=Debian("bookworm", ARM), qemu=PLAIN_ARM)
ARM_GUEST = Platform("aarch64-linux-gnu", NEW, system=Debian("trixie", ARM))
ARM_MUSL = Platform("aarch64-linux-musl", (musl_clang,), qemu=ARM_WITH_PAC)

PLATFORMS = {
    "glibc-2.28": replace(X86_GLIBC, compilers=OLD, system=CondaForge("2.28", X86), facts="holes"),
    "glibc-2.34": replace(X86_GLIBC, compilers=OLD, system=CondaForge("2.34", X86)),
    "debian-11": replace(X86_GLIBC, compilers=OLD, system=Debian("bullseye", X86)),
    "debian-13": replace(X86_GLIBC, system=Debian("trixie", X86), rust="dynamic"),
    "glibc-static": replace(X86_GLIBC, link="static", rust="static"),
    "glibc-static-pie": replace(X86_GLIBC, link="static-pie"),
    "musl": X86_MUSL,
    "musl-linked": replace(X86_MUSL, link="linked"),
    "musl-static": replace(X86_MUSL, link="static", rust="musl"),
    "arm-debian-12": ARM_GLIBC,
    "arm-debian-13": replace(ARM_GLIBC, system=Debian("trixie", ARM), qemu=ARM_WITH_PAC),
    "arm-glibc-2.28": replace(ARM_GLIBC, compilers=OLD, system=CondaForge("2.28", ARM)),
    "arm-glibc-static": replace(ARM_GLIBC, link="static", system=None, qemu=ARM_WITH_PAC),
    "arm-musl": ARM_MUSL,
    "arm-musl-static": replace(ARM_MUSL, link="static"),
    "arm-16k": replace(ARM_GLIBC, qemu=f"{PLAIN_ARM} -p 16384", facts="large-pages"),
    "arm-64k": replace(ARM_GLIBC, qemu=f"{PLAIN_ARM} -p 65536", facts="large-pages"),
    "arm-39-bit": replace(ARM_GLIBC, qemu=f"{PLAIN_ARM} -R {1 << 39}"),
    "arm-kernel-4k": replace(ARM_GUEST, kernel="4k-39"),
    "arm-kernel-16k": replace(ARM_GUEST, kernel="16k-47", facts="large-pages"),
    "arm-kernel-64k": replace(ARM_GUEST, kernel="64k-52", facts="large-pages"),
    "arm-kernel-musl": replace(ARM_MUSL, link="static", qemu="", kernel="4k-39"),
}

if __name__ == "__main__":
    print(*PLATFORMS, sep="\n")
