"""The recipe for Rust works exactly as docs/platforms.md gives it."""

import os
import re
import shutil
import subprocess
from dataclasses import replace
from functools import cache

import pytest
from compiling import ROOT
from reports import functions_under, kind_of
from roots import CACHE

DOC = (ROOT / "docs/platforms.md").read_text()
MUSL = "x86_64-unknown-linux-musl"
MANIFEST = """
[package]
name = "app"
version = "0.1.0"
edition = "2021"

[[bin]]
name = "containers"
path = "{root}/test/toolchains/programs/containers.rs"

[[bin]]
name = "dangling"
path = "{root}/test/platforms/programs/dangling.rs"

[workspace]
"""


def names_on(platform):
    recipes = platform.rust.split()
    return {
        test_types_stay_apart: {f"pool/rust/{it}": it for it in recipes},
        test_report_names_the_functions: {f"detect/rust/{it}": it for it in recipes},
    }


@cache
def built(machine, recipe):
    if recipe == "musl":
        if not shutil.which("rustup"):
            pytest.skip("only rustup has Rust's library for musl")
        subprocess.run(["rustup", "--quiet", "target", "add", MUSL], check=True)
    folder = CACHE / "rust" / recipe
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    (folder / "Cargo.toml").write_text(MANIFEST.format(root=ROOT))
    (folder / "build.rs").write_text(re.search(r"```rust\n(.*?)```", DOC, re.DOTALL)[1])
    row = {"dynamic": "Dynamic", "static": "Static, glibc", "musl": "Static, musl"}[recipe]
    command = re.search(rf"^\| {row} \| `(.*)` \|$", DOC, re.MULTILINE)[1]
    variables = os.environ | {"CLING": str(machine.library.parent)}
    variables.pop("CARGO_TARGET_DIR", None)
    subprocess.run(command, shell=True, cwd=folder, env=variables, check=True)

    program = next(folder.glob("target/**/release/containers"))
    headers = subprocess.check_output(["llvm-readelf-19", "--program-headers", program], text=True)
    assert ("INTERP" in headers) == (recipe == "dynamic")
    return program.parent


def test_types_stay_apart(machine, it):
    def verdicts(options):
        result = replace(machine, library=None).run(
            built(machine, it) / "containers", options=options
        )
        assert (result.returncode, result.stderr) == (0, "")
        return dict(line.split() for line in result.stdout.splitlines())

    control = verdicts("sites=none")
    assert set(control.values()) == {"shared"}
    assert verdicts("") == verdicts("defer_learning=0") == dict.fromkeys(control, "apart")


def test_report_names_the_functions(machine, it):
    program = built(machine, it) / "dangling"
    result = replace(machine, library=None).run(program, options="mode=detect")
    assert kind_of(result) == "use-after-free"
    for heading, function in {
        "allocated at": "open_session",
        "freed at": "close_session",
        "current stack": "use_session",
    }.items():
        functions = " ".join(functions_under(heading, result, program))
        assert re.search(f"dangling::{function}.* dangling::main", functions), result.stderr
