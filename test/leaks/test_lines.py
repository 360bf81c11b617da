"""Files and lines under cling-run."""

import shutil
import signal
import subprocess

import pytest
from conftest import BUILD, HERE, LAUNCHER, records, run

SOURCE = (HERE / "scenes.cpp").read_text().splitlines()
LINE = 1 + next(index for index, line in enumerate(SOURCE) if "// The use after free." in line)
PLACE = f"touch_freed() {HERE}/scenes.cpp:{LINE}\n"
DETECT = (LAUNCHER, "--mode", "detect")


@pytest.mark.parametrize("tool", ["llvm-symbolizer", "addr2line"])
def test_report_has_lines_and_the_process_dies_as_before(scenes, tool):
    result = run(*DETECT, "-o", f"symbolizer=/usr/bin/{tool}", scenes, "use_freed")
    assert result.returncode == -signal.SIGABRT
    assert PLACE in result.stderr.partition("current stack")[2]


def test_second_command_leaves_those_lines_alone(scenes):
    report = run(LAUNCHER, "-o", "leaks=1", scenes, "small").stderr
    assert "scenes.cpp:" in report
    assert run(BUILD / "bin/cling-report", "symbolize", input=report).stdout == report


@pytest.mark.parametrize(
    ("variable", "flags", "has_lines"),
    [
        ("LEAKS = Yes", "", True),
        ("log='/no/leaks=1'", "", False),
        ("mode='detect'", "", True),
        ("mode=detect", "--mode pool", False),
        ("symbolize=0", "--mode detect", False),
        ("", "--mode hardened", False),
    ],
)
def test_lines_are_for_those_who_look_for_bugs(scenes, variable, flags, has_lines):
    result = run(LAUNCHER, *flags.split(), scenes, "free_twice", options=variable)
    assert "cling: double-free" in result.stderr
    assert ("scenes.cpp:" in result.stderr) == has_lines


def test_json_has_lines_and_inlined_calls(build):
    program = build("dropped.c", "-O2")
    result = run(*DETECT, "-o", "leaks=1", "-o", "log_format=json", program)
    frames = [frame for leak in records(result, "leak") for frame in leak["stack"]]
    frame = next(frame for frame in frames if frame["function"] == "drop")
    assert (frame["file"], frame["line"]) == (f"{HERE}/dropped.c", 7)
    assert [outer["function"] for outer in frame["inlined_in"]] == ["main"]


def test_program_does_not_notice_the_symbolizer(scenes):
    words = ("watch_children", "say=before", "use_freed", "say=after", "show_process")
    result = run(*DETECT, "-o", "halt_on_error=0", scenes, *words)
    assert (result.returncode, result.stdout) == (23, "signals 0, child -1, descriptor 3\n")
    assert result.stderr.index("before\n") < result.stderr.index(PLACE)
    assert result.stderr.rindex(PLACE) < result.stderr.index("\nafter\n")


@pytest.mark.parametrize("name", ["-e $(touch x); 'a\" b", "@app (1)"])
def test_path_of_a_program_stays_text(scenes, tmp_path, name):
    shutil.copy(scenes, tmp_path / name)
    assert PLACE in run(*DETECT, f"./{name}", "use_freed", cwd=tmp_path).stderr
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize("script", [None, "exit 1", "echo 0x1; echo half", "exec /usr/bin/yes"])
def test_report_stays_whole_without_a_sound_tool(scenes, tmp_path, script):
    if script:
        (tmp_path / "addr2line").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "addr2line").chmod(0o755)
    result = run(*DETECT, scenes, "use_freed", path=tmp_path)
    assert result.returncode == -signal.SIGABRT
    assert "BuildId" in result.stderr.partition("current stack")[2]


def test_no_tool_is_started_in_a_sandbox(scenes):
    result = run(*DETECT, scenes, "forbid_processes", "use_freed")
    assert result.returncode == -signal.SIGABRT
    assert "current stack" in result.stderr


def test_exit_does_not_overtake_a_report(scenes):
    pipe = subprocess.PIPE
    command = [*DETECT, scenes, "fail_while_main_ends"]
    with subprocess.Popen(command, stdin=pipe, stderr=pipe, text=True) as process:
        while not process.stderr.readline().startswith("cling: use-after-free"):
            assert process.poll() is None
        process.stdin.close()
        assert PLACE in process.stderr.read()
    assert process.returncode == -signal.SIGABRT
