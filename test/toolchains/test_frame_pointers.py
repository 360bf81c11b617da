"""A program loses nothing by being built with frame pointers."""

import json
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
DUKTAPE = Path("/usr/share/duktape")
SCRIPTS = ROOT / "benchmarks/plugin/programs"


def pools_of_duktape(under_cling, folder, flag):
    program, profile = folder / f"duktape{flag}", folder / f"profile{flag}.json"
    sources = [DUKTAPE / "duktape.c", SCRIPTS / "run_script.c"]
    subprocess.run(["gcc", "-O1", flag, f"-I{DUKTAPE}", *sources, "-lm", "-o", program], check=True)
    result = under_cling(program, SCRIPTS / "objects.js", "1", options=f"profile={profile}")
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(profile.read_text())["pools"]


def test_an_interpreter_gets_as_many_pools(under_cling, tmp_path):
    without, with_them = (
        pools_of_duktape(under_cling, tmp_path, flag)
        for flag in ("-fomit-frame-pointer", "-fno-omit-frame-pointer")
    )
    assert len(with_them) >= 0.95 * len(without) > 50
    unresolved = sum(pool["allocations"] for pool in with_them if pool["kind"] == "unresolved")
    assert unresolved < 0.01 * sum(pool["allocations"] for pool in with_them)


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
def test_stored_stacks_in_a_report_reach_main(compiler, under_cling, tmp_path):
    source, program = ROOT / "test/library/programs/misuse.c", tmp_path / "misuse"
    flags = ["-O1", "-fno-builtin", "-fno-omit-frame-pointer", "-rdynamic"]
    subprocess.run([compiler, *flags, source, "-o", program], check=True)
    report = under_cling(program, "twice", options="mode=detect").stderr
    functions = " ".join(re.findall(r"#\d+ 0x\w+ in (\S+)", report))
    assert "checked_malloc open_session main" in functions
