import subprocess

import pytest
from programs import LAUNCHER, LIBRARY, OTHER_MALLOC, WITHOUT_PROC, check, program, run, waiting


@pytest.mark.parametrize(
    "command",
    [
        [LAUNCHER, program("plain")],
        [LAUNCHER, program("fixed_address")],
        [program("linked")],
        [program("embedded")],
        [LAUNCHER, program("embedded")],
    ],
    ids=["preloaded", "fixed address", "linked", "embedded and stripped", "two copies"],
)
def test_protected_process(command):
    result = check(*command)
    assert result.returncode == 0
    assert result.stdout.endswith("malloc is Cling's, mode pool\n")


@pytest.mark.parametrize(
    ("command", "environment"),
    [
        ([program("plain")], {}),
        ([program("plain"), "open", LIBRARY], {}),
        ([program("plain"), "map", LIBRARY], {}),
        ([LAUNCHER, program("own_malloc")], {}),
        ([LAUNCHER, program("own_malloc_sysv")], {}),
        ([program("plain")], {"LD_PRELOAD": f"{OTHER_MALLOC}:{LIBRARY}"}),
    ],
    ids=["glibc", "opened later", "only mapped", "own malloc", "old hash table", "second in line"],
)
def test_unprotected_process(command, environment):
    result = check(*command, **environment)
    assert result.returncode == 1
    assert "malloc is not Cling's" in result.stdout


def test_launcher_puts_cling_before_another_preloaded_allocator():
    assert check(LAUNCHER, program("plain"), LD_PRELOAD=str(OTHER_MALLOC)).returncode == 0


def test_library_may_have_been_deleted(install):
    launcher, library = install("old")
    with waiting(launcher, program("plain")) as pid:
        library.unlink()
        assert run(launcher, "--check", pid).returncode == 0


@pytest.mark.parametrize("words", [["12x"], [""], ["0"], ["-1"], ["9" * 30], ["1", "2"]])
def test_bad_process_id(words):
    result = run(LAUNCHER, "--check", *words)
    assert result.returncode == 2
    assert "process ID" in result.stderr


def test_process_that_is_gone():
    with subprocess.Popen(["true"]) as process:
        process.wait()
    result = run(LAUNCHER, "--check", process.pid)
    assert result.returncode == 2
    assert f"there is no process {process.pid}" in result.stderr


def test_check_says_that_it_needs_proc():
    result = run(*WITHOUT_PROC, LAUNCHER, "--check", 1)
    assert result.returncode == 2
    assert "needs /proc" in result.stderr
