"""Objects of two types never share an address in Rust and Go programs."""

import os
import subprocess
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).resolve().parent / "programs"
RUST = ["rustc", "--edition=2021", PROGRAMS / "containers.rs"]
BUILDS = {
    "rust_debug": lambda output: [*RUST, "-g", "-o", output],
    "rust_frame_pointers": lambda output: [*RUST, "-Cforce-frame-pointers=yes", "-o", output],
    "rust_level_1": lambda output: [*RUST, "-Copt-level=1", "-o", output],
    "rust_release": lambda output: [*RUST, "-Copt-level=3", "-o", output],
    "go": lambda output: go(output),
    "go_debug": lambda output: go(output, "-gcflags=-N -l"),
    "go_stripped_pie": lambda output: go(output, "-buildmode=pie", "-ldflags=-s -w"),
}


def go(output, *flags):
    return ["go", "build", *flags, "-o", output, PROGRAMS / "cgo.go"]


@pytest.mark.parametrize("build", BUILDS)
def test_types_stay_apart(build, under_cling, tmp_path, tmp_path_factory):
    program = tmp_path / "program"
    cache = tmp_path_factory.getbasetemp() / "go"
    environment = os.environ | {"GOCACHE": str(cache), "CGO_ENABLED": "1"}
    subprocess.run(BUILDS[build](program), env=environment, cwd=tmp_path, check=True)

    def verdicts(options):
        result = under_cling(program, options=options)
        assert (result.returncode, result.stderr) == (0, "")
        return dict(line.split() for line in result.stdout.splitlines())

    # With one pool the same program does see addresses change hands.
    control = verdicts("sites=none")
    assert set(control.values()) == {"shared"}
    assert verdicts("") == dict.fromkeys(control, "apart")
