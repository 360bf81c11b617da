import json
import os
import resource
import subprocess
from pathlib import Path

import pytest

BUILD = Path(os.environ["CLING_BUILD"]).resolve()
LIB = BUILD / "lib"
LAUNCHER = BUILD / "bin/cling-run"
HERE = Path(__file__).resolve().parent
SHARED = (f"-L{LIB}", f"-Wl,-rpath,{LIB},--no-as-needed", "-lcling")
MODES = [
    "mode=pool",
    "mode=hardened",
    "mode=quarantine",
    "mode=hardened+quarantine",
    "mode=refcount",
    "mode=detect",
    "sample=3",
    "mode=hardened+quarantine:sample=3:stats=1",
]
each_mode = pytest.mark.parametrize("mode", MODES)


def run(*command, options="", path="/usr/bin:/bin", **arguments):
    return subprocess.run(
        list(map(str, command)),
        env={"PATH": str(path), "CLING_OPTIONS": options},
        capture_output=True,
        text=True,
        errors="replace",
        timeout=120,
        check=False,
        **arguments,
    )


def records(result, kind):
    lines = [json.loads(line) for line in result.stderr.splitlines() if line.startswith("{")]
    return [record for record in lines if record["kind"] == kind]


def check(program, options, words="", **arguments):
    """The result, and its leaks."""
    result = run(program, *words.split(), options=f"leaks=1:log_format=json:{options}", **arguments)
    return result, records(result, "leak")


def counts(leaks):
    """Of direct and of indirect objects."""
    return tuple(sum(it["objects"] for it in leaks if it["direct"] == way) for way in (True, False))


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """Compile a file of this folder. Programs that abort leave no core file."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))

    def compile_program(source, *flags):
        output = tmp_path_factory.mktemp("build") / Path(source).stem
        compiler = "cc" if source.endswith(".c") else "c++"
        command = [compiler, "-g", "-w", "-pthread", f"-I{HERE}/../../include", HERE / source]
        subprocess.run([*command, *flags, "-o", output], check=True)
        return output

    return compile_program


@pytest.fixture(scope="session")
def scenes(build):
    return build("scenes.cpp", "-O1", "-fno-builtin", *SHARED)


@pytest.fixture(scope="session")
def plugin(build):
    return build("plugin.c", "-shared", "-fPIC")
