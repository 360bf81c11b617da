import re
import struct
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


@pytest.mark.parametrize(
    ("options", "weak"),
    [
        ("sites=NONE", ["sites=none"]),
        ("sites=caller:recover_addresses=on", ["sites=caller", "recover_addresses=1"]),
        ("zero_on_free=0:guard_percent=0:halt_on_error=0", []),
        ("sample=9:halt_on_error=0", ["halt_on_error=0"]),
        ("mode=hardened", []),
        ("mode=hardened:zero_on_free=0:check_sizes=0", ["zero_on_free=0", "check_sizes=0"]),
        (
            "mode=hardened+quarantine:guard_percent=0:guard_empty=0",
            ["guard_percent=0", "guard_empty=0"],
        ),
        ("mode=refcount", ["mode=refcount"]),
    ],
)
def test_names_the_options_that_weaken_protection_as_the_audit_does(options, weak):
    with waiting(LAUNCHER, program("plain"), CLING_OPTIONS=options) as pid:
        result = run(LAUNCHER, "--check", pid)
        audit = run(LAUNCHER.with_name("cling-report"), "audit", "--pid", pid).stdout
    assert result.returncode == 0
    assert re.findall(r"weakened by (\S+):", result.stdout) == weak
    findings = "".join(audit.split("\n\n")[1:])
    assert all(option.removeprefix("mode=") in findings for option in weak)
    assert findings.count("weakens protection") <= len(weak)


def test_process_with_the_note_of_release_1_alone(install):
    launcher, library = install("old")
    note = struct.pack("III6s", 6, 4, 2, b"Cling")
    assert library.read_bytes().count(note) == 1
    library.write_bytes(library.read_bytes().replace(note, note.replace(b"Cling", b"Other")))
    result = check(launcher, program("plain"), CLING_OPTIONS="sites=none")
    assert result.returncode == 0
    assert result.stdout.endswith("malloc is Cling's, mode pool\n")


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
