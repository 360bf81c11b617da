"""An access outside an object is reported against that object, and one inside is not."""

import re
import signal

import pytest

# Arrays of 10, 50 and 100 elements, and the edges of aliases, slots and ranges.
SIZES = [1, 10, 16, 40, 50, 100, 400, 800, 4064, 4096, 5408, 5409, 32768, 300_000]
BEFORE = "mode=detect:bounds=before"


def expect_overflow(result, size, how=""):
    assert result.returncode == -signal.SIGABRT, result.stderr
    blamed = rf"bytes (after|before) the {size}-byte object at {result.stdout.split()[0]}\b"
    assert re.search(rf"^cling: heap-overflow: {how}.*{blamed}", result.stderr, re.MULTILINE)
    assert "allocated at:" in result.stderr


def expect_named(result):
    """Damage that could have come from either of two objects names both."""
    pattern = rf"^cling: heap-overflow: .*object at {result.stdout.split()[0]}\b"
    assert re.search(pattern, result.stderr, re.MULTILINE), result.stderr


def histories_for(size):
    return ["first", "grown", "aligned", *(["crowded"] if size <= 800 else [])]


@pytest.mark.parametrize("bounds", ["after", "before", "none"])
@pytest.mark.parametrize("size", SIZES)
def test_write_of_one_byte_past_either_end(run, size, bounds):
    options = f"mode=detect:bounds={bounds}"
    for history in histories_for(size):
        if history == "crowded" and bounds == "before":
            continue
        inside = run("overruns", "write", size, 0, size, "realloc", history, options=options)
        assert (inside.returncode, "heap-overflow" in inside.stderr) == (0, False)
        for at in (size, -1):
            bug = run("overruns", "write", size, at, at + 1, "exit", history, options=options)
            expect_overflow(bug, size)


@pytest.mark.parametrize("ending", ["free", "realloc"])
@pytest.mark.parametrize("history", ["first", "crowded"])
def test_canary_is_checked_in_the_call(run, ending, history):
    bug = run("overruns", "write", 50, 50, 51, ending, history)
    expect_overflow(bug, 50, "the canary")
    assert "done" not in bug.stdout


@pytest.mark.parametrize("history", ["first", "crowded"])
def test_write_of_one_byte_eight_wide_characters_before(run, history):
    expect_named(run("overruns", "write", 400, -32, -31, "exit", history))


@pytest.mark.parametrize("old_kernel", [False, True])
@pytest.mark.parametrize("size", [0, 10, 50, 400, 4096, 10_000, 300_000])
def test_read_past_either_end_meets_a_guard(run, size, old_kernel):
    after = run("overruns", "read", size, 0, size + 16, "exit", "first", old_kernel=old_kernel)
    expect_overflow(after, size, "read of a guard page")
    before = run(
        "overruns", "read", size, -1, 0, "exit", "first", options=BEFORE, old_kernel=old_kernel
    )
    expect_overflow(before, size, "read of a guard page")


def test_no_guard_is_placed_on_request(run):
    options = "mode=detect:bounds=none"
    assert run("overruns", "read", 48, -8, 56, "free", "first", options=options).returncode == 0


@pytest.mark.parametrize("history", ["crowded", "thinned"])
@pytest.mark.parametrize("reach", [200, 3000, 20_000, 80_000_000])
def test_long_overrun_is_not_blamed_on_a_neighbour(run, has_aliases, history, reach):
    if not has_aliases:
        pytest.skip("the kernel has no guard regions on shared memory")
    options = "mode=detect:bounds=none"
    expect_overflow(run("overruns", "write", 100, 0, reach, "free", history, options=options), 100)
    expect_named(run("overruns", "write", 100, 99, -reach, "free", history, options=options))


@pytest.mark.parametrize(("size", "history"), [(48, "first"), (50, "first"), (100, "crowded")])
def test_overflow_is_reported_once_and_the_program_goes_on(run, size, history):
    options = "mode=detect:halt_on_error=0"
    result = run("overruns", "write", size, 0, size + 20, "free", history, options=options)
    assert (result.returncode, result.stderr.count("cling: heap-overflow")) == (23, 1)
    assert "done" in result.stdout


@pytest.mark.parametrize("old_kernel", [False, True])
@pytest.mark.parametrize(("at", "side"), [(48, "after"), (-1, "before")])
def test_sampled_object_meets_either_guard(run, at, side, old_kernel):
    def access(verb):
        arguments = (verb, 48, at, at + 1, "free", "first")
        return run("overruns", *arguments, options="sample=1", old_kernel=old_kernel)

    reads = [access("read") for _ in range(32)]
    assert {result.returncode for result in reads} == {0, -signal.SIGABRT}
    assert all(f"bytes {side} the" in result.stderr for result in reads if result.returncode != 0)
    for _ in range(8):
        expect_overflow(access("write"), 48)


@pytest.mark.parametrize("size", [16, 4000, 60_000, 1 << 20])
@pytest.mark.parametrize("shape", ["read", "write", "call", "string", "free", "reused", "grown"])
def test_pointer_from_uninitialised_memory_is_named(run, shape, size):
    result = run("uninitialised", shape, size)
    assert result.returncode == -signal.SIGABRT
    assert "cling: uninitialised-pointer: " in result.stderr


def test_calloc_gives_zeroes_and_other_faults_are_passed_on(run):
    assert run("uninitialised", "zeroed", 64).returncode == 0
    assert run("uninitialised", "other", 64).returncode == signal.SIGSEGV
