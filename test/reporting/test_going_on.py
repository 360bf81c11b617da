"""halt_on_error=0."""

import json
import signal

import pytest
from conftest import ARCHIVE, BUILD, run

STATUS = {"mode=detect": 23, "sample=1": 0}
each_mode = pytest.mark.parametrize("mode", STATUS)
KINDS = {
    "read_freed": "use-after-free",
    "write_freed": "use-after-free",
    "free_twice": "double-free",
    "free_inside": "invalid-free",
    "realloc_freed": "double-free",
}


def go_on(program, options, words, *launcher):
    """The result, and its errors."""
    result = run(
        *launcher, program, *words.split(), options=f"{options}:halt_on_error=0:log_format=json"
    )
    records = [json.loads(line) for line in result.stderr.splitlines() if line.startswith("{")]
    return result, [record for record in records if record["kind"] not in ("warning", "summary")]


@each_mode
@pytest.mark.parametrize("size", [64, 3000, 40_000])
@pytest.mark.parametrize("bug", KINDS)
def test_error_is_reported_once_and_the_program_goes_on(steps, mode, size, bug):
    result, errors = go_on(steps, mode, f"size={size} rounds=600 {bug} go say=done")
    assert (result.returncode, result.stdout) == (STATUS[mode], "done\n")
    assert [(error["kind"], error["fatal"]) for error in errors] == [(KINDS[bug], False)]


@pytest.mark.parametrize(
    "options",
    [
        "mode=detect:zero_on_free=1:stats=1",
        "sample=1:stats=1",
        "sample=1:mode=hardened",
        "sample=1:mode=quarantine",
    ],
)
def test_other_layers_go_on_too(steps, options):
    result, errors = go_on(steps, f"{options}:exit_code=0", " go ".join(["rounds=9", *KINDS, ""]))
    assert result.returncode == 0
    assert {error["kind"] for error in errors} == set(KINDS.values())


@each_mode
def test_errors_are_still_found_after_many_in_many_threads(steps, mode):
    words = "rounds=1100 read_freed threads=16 rounds=50 write_freed threads=16 read_other go"
    result, errors = go_on(steps, mode, words)
    assert (result.returncode, result.stdout) == (STATUS[mode], "")
    assert len(errors) == 3
    assert errors[-1]["stack"][0]["function"] == "read_other"


@each_mode
@pytest.mark.parametrize("size", [3000, 50_000])
@pytest.mark.parametrize("launcher", [[], [BUILD / "test/detect/without_guard_regions"]])
def test_write_does_not_show_in_a_later_object(steps, mode, size, launcher):
    result, errors = go_on(steps, mode, f"size={size} rounds=2000 write_then_calloc go", *launcher)
    assert (result.returncode, result.stdout, len(errors)) == (STATUS[mode], "", 1)


@each_mode
def test_write_reaches_none_of_many_newer_objects(steps, mode):
    result, errors = go_on(steps, mode, "crowd=20000 write_freed go")
    assert (result.returncode, result.stdout, len(errors)) == (STATUS[mode], "", 1)


def test_reports_stop_at_their_limit(steps):
    result, errors = go_on(steps, "mode=detect", "rounds=1100 free_twice_in_new_pool go")
    assert (result.returncode, len(errors)) == (23, 1000)
    assert result.stderr.count("no more are shown") == 1


def test_memory_stays_bounded(steps):
    def peak(rounds):
        return int(
            go_on(steps, "mode=detect", f"size=4000 rounds={rounds} read_freed go peak")[0].stdout
        )

    assert peak(16_000) < 2 * peak(2000)


def test_overflow_of_a_sampled_object_goes_on(steps):
    result, errors = go_on(steps, "sample=1", "size=4088 overflow go")
    assert result.returncode == 0
    assert [error["kind"] for error in errors] == ["heap-overflow"]


@pytest.mark.parametrize(
    ("options", "bug"),
    [
        *((mode, bug) for mode in STATUS for bug in ("jump", "realloc_inside", "free_foreign")),
        ("mode=detect:bounds=none", "write_beside"),
        ("mode=pool", "free_twice"),
        ("mode=hardened", "free_twice"),
    ],
)
def test_what_is_not_safe_still_ends_the_process(steps, options, bug):
    result, errors = go_on(steps, options, f"{bug} go")
    assert result.returncode == -signal.SIGABRT
    assert [error["fatal"] for error in errors] == [True]


@each_mode
def test_fault_of_the_programs_own_making_still_kills(steps, mode):
    result, errors = go_on(steps, mode, "write_read_only go")
    assert (result.returncode, errors) == (-signal.SIGSEGV, [])


@pytest.mark.parametrize(
    ("options", "words", "status"),
    [
        ("mode=detect", "exit=5", 5),
        ("mode=detect", "go exit=5", 23),
        ("mode=detect:exit_code=7", "go", 7),
        ("mode=detect:exit_code=0", "go exit=5", 5),
        ("sample=1", "go exit=5", 5),
        ("mode=detect", "fork=1 read_freed go", 23),
    ],
)
def test_exit_status(steps, options, words, status):
    assert go_on(steps, options, words)[0].returncode == status


def test_exit_status_of_a_static_program(build):
    program = build("cc", "steps.c", "-fno-builtin", *ARCHIVE, "-static")
    result, errors = go_on(program, "mode=detect", "read_freed go say=done")
    assert (result.returncode, result.stdout, len(errors)) == (23, "done\n", 1)
