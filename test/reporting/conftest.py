import os
import resource
import subprocess
import tempfile
from pathlib import Path

import pytest

BUILD = Path(os.environ["CLING_BUILD"]).resolve()
LIB = BUILD / "lib"
HERE = Path(__file__).resolve().parent
SHARED = (f"-L{LIB}", f"-Wl,-rpath,{LIB},--no-as-needed", "-lcling")
ARCHIVE = (LIB / "libcling.a",)


def run(*command, options="", **arguments):
    environment = {"PATH": "/usr/bin:/bin", "CLING_OPTIONS": options, **arguments.pop("env", {})}
    arguments = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **arguments}
    return subprocess.run(
        list(map(str, command)),
        env=environment,
        text=True,
        errors="replace",
        timeout=120,
        check=False,
        **arguments,
    )


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """Compile a file of this folder. Programs that abort leave no core file."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))

    def compile_program(compiler, source, *flags):
        output = tmp_path_factory.mktemp("build") / Path(source).stem
        command = [
            compiler,
            "-g",
            "-w",
            "-D_GNU_SOURCE",
            "-pthread",
            f"-I{HERE}/../../include",
            HERE / source,
            *flags,
        ]
        subprocess.run([*command, "-o", output], check=True)
        return output

    return compile_program


@pytest.fixture(scope="session")
def steps(build):
    return build("cc", "steps.c", "-fno-builtin", "-rdynamic", *SHARED)


@pytest.fixture
def folder():
    """One that other users can enter, and only its owner can write."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name).resolve()
