import os
import resource
import subprocess
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).resolve().parent / "programs"


@pytest.fixture(scope="session")
def lib():
    return Path(os.environ["CLING_BUILD"]).resolve() / "lib"


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """Compile a file of programs/, and return the path of the result."""

    def compile_program(compiler, source, *flags):
        output = tmp_path_factory.mktemp("build") / Path(source).stem
        command = [compiler, "-O1", "-fno-builtin", PROGRAMS / source, *flags, "-o", output]
        subprocess.run(command, check=True)
        return output

    return compile_program


@pytest.fixture(scope="session")
def run(lib):
    """Run a command, by default with Cling preloaded. Those that abort leave no core file."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    def run_command(*command, options=None, preload=True):
        environment = {"PATH": "/usr/bin:/bin"}
        if preload:
            environment["LD_PRELOAD"] = str(lib / "libcling.so")
        if options is not None:
            environment["CLING_OPTIONS"] = options
        return subprocess.run(
            command, env=environment, capture_output=True, text=True, timeout=120, check=False
        )

    return run_command
