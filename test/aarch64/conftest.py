"""Builds programs for aarch64, and runs them under qemu-user or on a kernel of test/platforms."""

import os
import shlex
import subprocess
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PATIENCE = 300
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


def tree():
    return Path(os.environ["CLING_BUILD"]).resolve()


@cache
def release(part):
    command = [ROOT / "tools/release", f"--{part}", "aarch64-linux-gnu"]
    return Path(subprocess.check_output(command, text=True).strip())


@cache
def build(sources, flags):
    program = tree() / "test/aarch64" / "".join(filter(str.isalnum, sources + flags))
    program.parent.mkdir(parents=True, exist_ok=True)
    compiler = release("toolchain") / ("c++" if ".cpp" in sources else "cc")
    library = release("prefix") / "lib"
    command = [compiler, "-O2", "-mbranch-protection=standard", "-D_GNU_SOURCE", "-pthread"]
    command += [f"-fplugin={tree()}/lib/cling-malloc/clang-19/cling-plugin.so", *flags.split()]
    command += [f"-I{ROOT}/include", *(ROOT / "test" / it for it in sources.split())]
    command += [f"-L{library}", f"-Wl,-rpath,{library}", "-lcling", "-o", program]
    subprocess.run(command, check=True)
    return program


@pytest.fixture(scope="session")
def guest():
    """Gives the shell of a kernel, which it boots once."""
    with ExitStack() as shells:

        @cache
        def boot(kernel):
            command = [ROOT / "test/platforms/guest/boot", "--share", tree(), kernel, "sh"]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            shell = shells.enter_context(subprocess.Popen(command, cwd=ROOT, **pipes))
            shells.callback(print, "exit", file=shell.stdin, flush=True)
            return shell

        yield boot


def run_in_shell(shell, command):
    job = f"timeout {PATIENCE} env {shlex.join(command)} </dev/null"
    print(f'{job}; echo "status:$?"', file=shell.stdin, flush=True)
    output = ""
    for line in shell.stdout:
        text, mark, status = line.partition("status:")
        output += text
        if mark:
            return int(status), output
    return pytest.fail(f"the guest has stopped:\n{output}")


def run_emulated(settings, command):
    launcher = ["prlimit", "--core=0", release("toolchain") / "run", *settings.split()]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    result = subprocess.run([*launcher, *command], check=False, timeout=PATIENCE, **pipes)
    return result.returncode, result.stdout


@pytest.fixture
def run(machine, guest):
    """Gives the status, and standard output with standard error."""

    def run(sources, *arguments, flags="", options=""):
        command = [f"CLING_OPTIONS={options}", *map(str, [build(sources, flags), *arguments])]
        if machine in EMULATORS:
            return run_emulated(EMULATORS[machine], command)
        return run_in_shell(guest(machine), command)

    return run
