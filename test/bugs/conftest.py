import os
import resource
import subprocess
from pathlib import Path

import pytest

BUILD = Path(os.environ["CLING_BUILD"]).resolve()
LIB = BUILD / "lib"
HERE = Path(__file__).resolve().parent


def run(*command, options="mode=detect", preload=(LIB / "libcling.so",)):
    environment = {"CLING_OPTIONS": options, "LD_PRELOAD": " ".join(map(str, preload))}
    return subprocess.run(
        list(map(str, command)),
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=120,
        check=False,
    )


def messages(result):
    """The first line of each record, but for the one that an older kernel adds to every run."""
    lines = (line for line in result.stderr.splitlines() if "Linux 6.15" not in line)
    return [line.removeprefix("cling: ") for line in lines if line.startswith("cling: ")]


def assert_silent(result):
    assert (result.returncode, messages(result)) == (0, []), result.stderr


def assert_reported(result, start):
    assert result.returncode != 0, result.stderr
    assert messages(result)[0].startswith(start), result.stderr


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """Compile a file of this folder, keeping its calls as written. Aborts leave no core file."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))

    def compile_program(source, *flags):
        output = tmp_path_factory.mktemp("build") / Path(source).stem
        compiler = ["c++", "-std=c++17", "-fsized-deallocation"] if ".cpp" in source else ["cc"]
        settings = ["-w", "-D_GNU_SOURCE", "-fno-builtin", "-U_FORTIFY_SOURCE", "-pthread"]
        subprocess.run([*compiler, *settings, HERE / source, *flags, "-o", output], check=True)
        return output

    return compile_program
