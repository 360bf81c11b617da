"""What a report says, and the hard places in which it must still be made."""

import json
import os
import random
import re
import shutil
import signal
import time
from datetime import datetime

import pytest
from conftest import ARCHIVE, LIB, SHARED, run

ORIGIN = re.compile(r"^  process (\d+) \(steps\), thread (\d+) \((.*)\), at (\S+Z)$", re.MULTILINE)


def test_text_has_the_time_the_process_and_the_thread(steps):
    before = time.time()
    result = run(steps, "pid", "name=a\nb\x1b[2J", "threads=1")
    process, thread, name, moment = ORIGIN.search(result.stderr).groups()
    assert process == result.stdout.strip() != thread
    assert name == "a?b?[2J"
    assert before - 0.001 <= datetime.fromisoformat(moment).timestamp() <= time.time()


def test_json_has_the_object_and_its_stacks(steps):
    result = run(steps, "pid", "size=50", "read_freed", "go", options="sample=1:log_format=json")
    record = json.loads(result.stderr)
    assert (record["kind"], record["fatal"]) == ("use-after-free", True)
    assert record["pid"] == record["thread_id"] == int(result.stdout)
    assert record["address"] == record["object"]["address"]
    assert record["object"]["size"] == 50
    assert record["stack"][0]["function"] == "read_freed"
    assert record["allocation_stack"][0]["function"] == "make"
    assert record["free_stack"][0]["module"] == str(steps)


def test_json_holds_any_bytes(steps, tmp_path):
    draw = random.Random(1)
    alphabet = b'"\\\n\t\x01\x7f\xff\xc3\xa4\xe2\x82\xac\xed\xa0\x80 a'
    for _ in range(20):
        name = os.fsdecode(bytes(draw.choices(alphabet, k=15)))
        program = shutil.copy(steps, tmp_path / name)
        record = json.loads(run(program, "go", options="log_format=json").stderr)
        assert record["thread_name"] == name
        assert record["stack"][0]["module"] == str(program)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("", "64-byte slot"),
        ("defer_learning=0", "64-byte slot"),
        ("mode=quarantine", "64-byte slot"),
        ("mode=refcount", "64-byte slot"),
        ("mode=hardened", "50-byte object"),
        ("mode=detect", "50-byte object"),
        ("sample=1", "50-byte object"),
    ],
)
def test_size_is_the_one_asked_for_or_is_called_a_slot(steps, options, words):
    assert f"free of the {words} at" in run(steps, "size=50", "go", options=options).stderr


@pytest.mark.parametrize("options", ["", "log=/dev/null/log", "log_format=json"])
@pytest.mark.parametrize("how", ["small_stack", "warm no_memory go", "damage_stack go"])
def test_report_is_made_in_a_hard_place(steps, options, how):
    options += ":defer_learning=0"
    result = run(steps, *how.split(), options=options, env={"LD_BIND_NOW": "1"})
    assert result.returncode == -signal.SIGABRT
    assert "free_twice" in result.stderr
    if "json" in options:
        assert json.loads(result.stderr)["kind"] == "double-free"


@pytest.mark.parametrize("options", ["", "log=log", "log_format=json", "log=log:log_format=json"])
@pytest.mark.parametrize("more", [[], ["refuse_open"]])
def test_report_is_out_before_a_sandbox_kills_for_a_question(steps, folder, options, more):
    result = run(steps, "pid", *more, "forbid_questions", "go", options=options, cwd=folder)
    text = (folder / "log").read_text() if "log=" in options else result.stderr
    assert "double-free" in text
    assert "free_twice" in text
    if "json" in options:
        assert json.loads(text)["pid"] == int(result.stdout)


@pytest.mark.parametrize("link", [SHARED, ARCHIVE, (*ARCHIVE, "-static")], ids=str)
def test_debugger_finds_the_report_in_a_core(build, folder, link):
    program = build("cc", "steps.c", "-fno-builtin", *link)
    run("gdb", "-batch", "-ex", "run go", "-ex", f"gcore {folder}/core", program)
    commands = ["-ex", r'printf "%s", *(char **) &__abort_msg + 4']
    commands += ["-ex", r'printf "%s", *(char **) &cling_abort_message']
    shown = run("gdb", "-batch", *commands, program, folder / "core")
    assert shown.stdout.count("cling: double-free: ") == 2, shown
    assert len(ORIGIN.findall(shown.stdout)) == 2


def test_nothing_needs_a_private_version_of_glibc(build):
    for binary in LIB / "libcling.so", build("cc", "steps.c", *ARCHIVE):
        assert "GLIBC_PRIVATE" not in run("readelf", "--version-info", binary).stdout
