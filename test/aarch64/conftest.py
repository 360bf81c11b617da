"""Builds programs for aarch64, and runs them under qemu-user or on a kernel of test/platforms."""

import os
import subprocess
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
EMULATORS = {
    # The architecture's own cipher for signatures is several times slower to emulate.
    "qemu-4k": "QEMU_CPU=max,pauth-impdef=on",
    "qemu-16k": "QEMU_CPU=cortex-a53 QEMU_PAGESIZE=16384",
    "qemu-64k-39": f"QEMU_CPU=cortex-a53 QEMU_PAGESIZE=65536 QEMU_RESERVED_VA={1 << 39}",
}


def pytest_addoption(parser):
    parser.addoption("--kernel", action="append", help="use this guest, such as 64k-52")


def pytest_generate_tests(metafunc):
    kernels = metafunc.config.getoption("kernel")
    emulators = ["qemu-4k"] if metafunc.definition.get_closest_marker("newest") else [*EMULATORS]
    metafunc.parametrize("machine", kernels or emulators)


def pytest_configure(config):
    config.addinivalue_line("markers", "newest: only for a processor with every feature")


@cache
def release(part):
    command = [ROOT / "tools/release", f"--{part}", "aarch64-linux-gnu"]
    return Path(subprocess.check_output(command, text=True).strip())


@cache
def build(sources, flags):
    tree = Path(os.environ["CLING_BUILD"]).resolve()
    program = tree / "test/aarch64" / "".join(filter(str.isalnum, sources + flags))
    program.parent.mkdir(parents=True, exist_ok=True)
    compiler = release("toolchain") / ("c++" if ".cpp" in sources else "cc")
    library = release("prefix") / "lib"
    command = [compiler, "-O2", "-mbranch-protection=standard", "-D_GNU_SOURCE", "-pthread"]
    command += [f"-fplugin={tree}/lib/cling-malloc/clang-19/cling-plugin.so", *flags.split()]
    command += [f"-I{ROOT}/include", *(ROOT / "test" / it for it in sources.split())]
    command += [f"-L{library}", f"-Wl,-rpath,{library}", "-lcling", "-o", program]
    subprocess.run(command, check=True)
    return program


@pytest.fixture
def run(machine):
    """Gives the status, and standard output with standard error."""

    def run(sources, *arguments, flags="", options=""):
        program = build(sources, flags)
        variable = f"CLING_OPTIONS={options}"
        if machine in EMULATORS:
            launcher = [release("toolchain") / "run", *EMULATORS[machine].split(), variable]
        else:
            launcher = [ROOT / "test/platforms/guest/boot", "--share", ROOT]
            launcher += ["--share", program.parent, machine, "env", variable]
        result = subprocess.run(
            ["prlimit", "--core=0", *launcher, program, *map(str, arguments)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
            timeout=300 if machine in EMULATORS else None,
        )
        return result.returncode, result.stdout

    return run
