"""Objects of two types never share an address in Rust and Go programs."""

import os
import subprocess
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).resolve().parent / "programs"
RUST = ["rustc", "--edition=2021", "-o", "program", PROGRAMS / "containers.rs"]
GO = ["go", "build", "-o", "program"]
BUILDS = {
    "rust_debug": [*RUST, "-g"],
    "rust_frame_pointers": [*RUST, "-Cforce-frame-pointers=yes"],
    "rust_level_1": [*RUST, "-Copt-level=1"],
    "rust_release": [*RUST, "-Copt-level=3"],
    "go": [*GO, PROGRAMS / "cgo.go"],
    "go_debug": [*GO, "-gcflags=-N -l", PROGRAMS / "cgo.go"],
    "go_stripped_pie": [*GO, "-buildmode=pie", "-ldflags=-s -w", PROGRAMS / "cgo.go"],
}


@pytest.mark.parametrize("build", BUILDS)
def test_types_stay_apart(build, under_cling, tmp_path, tmp_path_factory):
    program = tmp_path / "program"
    cache = tmp_path_factory.getbasetemp() / "go"
    environment = os.environ | {"GOCACHE": str(cache), "CGO_ENABLED": "1"}
    subprocess.run(BUILDS[build], env=environment, cwd=tmp_path, check=True)

    def verdicts(options):
        result = under_cling(program, options=options)
        assert (result.returncode, result.stderr) == (0, "")
        return dict(line.split() for line in result.stdout.splitlines())

    # With one pool the same program does see addresses change hands.
    control = verdicts("sites=none")
    assert set(control.values()) == {"shared"}
    assert verdicts("") == dict.fromkeys(control, "apart")
    assert verdicts("defer_learning=0") == dict.fromkeys(control, "apart")
