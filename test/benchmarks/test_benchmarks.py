"""Every benchmark suite still runs. The figures are not judged here."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

BENCHMARKS = Path(__file__).resolve().parents[2] / "benchmarks"
sys.path.append(str(BENCHMARKS))

from harness.allocators import DEFAULT  # noqa: E402
from harness.suites import SUITES  # noqa: E402

# The tests workloads/* run the rest of the real programs.
SELECTIONS = {
    "programs": ["--workloads", "xslt", "--allocators", "glibc", "cling", "--pss", "--share-core"],
    "micro": ["--filter", "scale:1(/|$)|size:16$", "--allocators", "cling"],
    "startup": [],
    "footprint": ["--filter", "/base|generated_code"],
    "isolation": ["--workloads", "xslt"],
}


def run(folder, *arguments):
    command = [BENCHMARKS / "run", "--quick", "--repeats", "1", "--output", folder, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("suite", SUITES)
def test_suite_gives_a_table_and_samples(suite, tmp_path):
    result = run(tmp_path, "--suites", suite, *SELECTIONS.get(suite, ["--allocators", "cling"]))
    assert result.returncode == 0, result.stderr
    assert f"### {suite}: " in result.stdout
    cases = json.loads((tmp_path / "results.json").read_text())["suites"][suite]
    assert cases
    for samples in cases.values():
        assert all(max(sample.values()) > 0 for (sample,) in samples.values())
    if suite == "programs":
        assert "<svg" in (tmp_path / "chart.svg").read_text()
    if suite == "startup":
        assert list(cases["true"]) == DEFAULT
    if suite == "isolation":
        (unwind,), (caller,) = cases["xslt"]["unwind"], cases["xslt"]["caller"]
        assert unwind["sharing"] < caller["sharing"]


def test_changed_output_fails_the_run(tmp_path):
    library = tmp_path / "chatty.so"
    source = '#include <stdio.h>\n__attribute__((constructor)) void greet(void) { puts("hello"); }'
    subprocess.run(["cc", "-shared", "-o", library, "-xc", "-"], input=source.encode(), check=True)
    result = run(tmp_path, "--suites", "programs", "--workloads", "xslt", "--allocators", library)
    assert result.returncode == 1
    assert "the output of xslt changes" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--allocators", "jemaloc"], "no allocator called 'jemaloc'"),
        (["--allocators", "cling:mode=typo"], "does not load"),
        (["--allocators", "/missing.so"], "does not load"),
        (["--suites", "programs", "--workloads", "cobol"], "no case matches cobol"),
    ],
)
def test_bad_argument_is_named(arguments, message, tmp_path):
    result = run(tmp_path, *arguments)
    assert result.returncode == 1
    assert message in result.stderr
