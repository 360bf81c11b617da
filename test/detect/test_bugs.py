"""Each shape of the bug is reported as it happens, and its correct twin runs in silence."""

import re
import signal
import subprocess
from pathlib import Path

import pytest
from conftest import BUILD

C_SHAPES = [
    "read_field",
    "write_field",
    "array_element",
    "string_length",
    "string_format",
    "string_copy_into",
    "list_walk",
    "across_realloc",
    "much_later",
    "other_threads",
    "in_child",
    "under_own_handler",
    "in_locked_memory",
]
CXX_SHAPES = [
    "virtual_call",
    "iterator_after_growth",
    "erased_node",
    "view_of_string",
    "deleted_array",
    "captured_pointer",
]
SHAPES = [("bugs_c", name) for name in C_SHAPES] + [("bugs_cxx", name) for name in CXX_SHAPES]
WRITES = {"write_field", "string_copy_into", "deleted_array"}
SETTINGS = {
    "detect": {},
    "old_kernel": {"old_kernel": True},
    "sample": {"options": "sample=1"},
    "sample_old_kernel": {"options": "sample=1", "old_kernel": True},
}
CANNOT_LOCK = 77


def reports(result):
    """What was printed, less the notice about an old kernel."""
    return re.sub(r"\Acling: detect has no guard regions.*\n", "", result.stderr)


def stack(result, title):
    frames = re.search(rf"^  {title}:\n((    #.*\n)+)", result.stderr, re.MULTILINE)
    assert frames, result.stderr
    return re.findall(r" in (\S+) ", frames[1])


def expect_use_after_free(result, verb="read of"):
    assert result.returncode == -signal.SIGABRT, result.stderr
    # In detect, a string function is stopped before its access.
    assert re.match(rf"cling: use-after-free: ({verb} 0x|\w+ {verb.split()[0]}s )", reports(result))
    for title in ("allocated at", "freed at", "current stack"):
        assert stack(result, title)


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize(("program", "shape"), SHAPES)
def test_bug_is_reported_and_its_twin_is_not(run, program, shape, setting):
    if shape == "much_later" and setting.startswith("sample"):
        pytest.skip("a sampled address goes back to its site after a while")
    twin = run(program, shape, "twin", **SETTINGS[setting])
    if twin.returncode == CANNOT_LOCK:
        pytest.skip("mlock is refused")
    assert (twin.returncode, reports(twin)) == (0, "")
    bug = run(program, shape, "bug", **SETTINGS[setting])
    expect_use_after_free(bug, "write to" if shape in WRITES else "read of")


@pytest.mark.parametrize(
    "size", [1, 16, 17, 256, 257, 2048, 2049, 4096, 4097, 5408, 5409, 32768, 32769, 20 << 20]
)
def test_last_byte_is_checked_at_any_size(run, size):
    assert run("bugs_c", "last_byte", "twin", size).returncode == 0
    bug = run("bugs_c", "last_byte", "bug", size)
    expect_use_after_free(bug)
    assert f"{size - 1} bytes into the freed {size}-byte object" in bug.stderr


@pytest.mark.parametrize("size", [64, 2048, 4096, 65536])
@pytest.mark.parametrize("shape", ["aligned", "across_realloc", "in_child"])
def test_other_sizes(run, shape, size):
    assert run("bugs_c", shape, "twin", size).returncode == 0
    expect_use_after_free(run("bugs_c", shape, "bug", size))


@pytest.mark.parametrize("options", ["mode=detect", "sample=1", "mode=detect:stats=1"])
def test_report_has_the_three_stacks(run, options):
    bug = run("bugs_c", "other_threads", "bug", options=options)
    assert stack(bug, "allocated at")[0] == "make_object"
    assert "main" in stack(bug, "allocated at")
    assert stack(bug, "freed at")[0] == "free_object"
    assert stack(bug, "current stack")[0] == "read_byte"


@pytest.mark.parametrize("options", ["mode=detect", "sample=1"])
@pytest.mark.parametrize("size", [24, 10_000])
def test_double_free_shows_the_first_free(run, options, size):
    bug = run("bugs_c", "double_free", "bug", size, options=options)
    assert reports(bug).startswith(f"cling: double-free: free of the {size}-byte object")
    assert stack(bug, "freed at")[0] == "free_object"


@pytest.mark.parametrize("mode", ["hardened", "quarantine", "refcount"])
def test_sampling_works_in_every_mode(run, mode):
    expect_use_after_free(run("bugs_c", "read_field", "bug", options=f"mode={mode}:sample=1"))


def test_sampled_object_keeps_the_hardened_canary(run):
    assert run("bugs_c", "overflow", "twin", options="mode=hardened:sample=1").returncode == 0
    bug = run("bugs_c", "overflow", "bug", options="mode=hardened:sample=1")
    assert bug.stderr.startswith("cling: heap-overflow: the canary")


def test_debugging_guide_shows_the_lines_that_are_reported(run):
    symbolize = [BUILD / "bin/cling-report", "symbolize"]
    report = subprocess.run(
        symbolize, input=run("cart").stderr, capture_output=True, text=True, check=True
    ).stdout
    guide = (Path(__file__).resolve().parents[2] / "docs/debugging.md").read_text()
    place = r" (\w+) \S*cart\.c:(\d+)$"
    shown = re.findall(place, guide, re.MULTILINE)
    assert shown
    assert re.findall(place, report[report.index("allocated at:") :], re.MULTILINE) == shown
