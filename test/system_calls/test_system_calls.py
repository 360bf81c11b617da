"""Cling makes only the system calls that docs/deployment.md lists, and systemd allows those.

Which calls a run makes depends on the kernel and on chance, so none has to happen.
"""

import ctypes
import os
import re
import resource
import signal
import subprocess
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["CLING_BUILD"]).resolve()
SERVICE = BUILD / "test/system_calls/system_calls_service"
SECTION = (
    (ROOT / "docs/deployment.md").read_text().split("\n## System calls\n")[1].split("\n## ")[0]
)

SCANNING = ["mode=quarantine", "mode=hardened+quarantine", "mode=detect", "mode=refcount"]
SCANNING += ["recover_addresses=1", "leaks=1:exit_code=0"]
SCANNING += ["mode=quarantine:scan_pause=0", "mode=quarantine:scan_pause=0:track_writes=always"]
OPTIONS = ["mode=pool", "mode=hardened", "sample=10", "profile=/dev/null", *SCANNING]
USERS = [
    "stay",
    pytest.param("setuid", marks=pytest.mark.skipif(os.getuid() != 0, reason="this needs root")),
]


def names(text):
    return set(re.findall(r"`([a-z][a-z0-9_+=]*)`", text))


def listed_for(options, is_filtered):
    """The calls of the first table, in the rows that name none of the options or one of these."""
    words = {*options.split(":"), *re.split("[:=+]", options)}
    _, _, *rows = re.search(r"(^\|.*\n)+", SECTION, re.MULTILINE)[0].splitlines()
    calls = set()
    for _, who, its_calls, *_ in (row.split("|") for row in rows):
        if (not names(who) or names(who) & words) and not (is_filtered and "no filter" in who):
            calls |= names(its_calls)
    return calls


@cache
def calls_in(group):
    command = ["systemd-analyze", "--no-pager", "syscall-filter", group]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    members = re.findall(r"^ +([@\w-]+)$", listing, re.MULTILINE)
    return set().union(*(calls_in(it) if it.startswith("@") else {it} for it in members))


@pytest.fixture(scope="module")
def enter_filter():
    """Gives a function that does what SystemCallFilter=@system-service does."""
    kill_process, allow = ctypes.c_uint32(0x80000000), ctypes.c_uint32(0x7FFF0000)
    seccomp = ctypes.CDLL("libseccomp.so.2")
    seccomp.seccomp_init.restype = ctypes.c_void_p
    rules = ctypes.c_void_p(seccomp.seccomp_init(kill_process))
    for name in calls_in("@system-service"):
        # A call of another processor has a negative number.
        if (number := seccomp.seccomp_syscall_resolve_name(name.encode())) >= 0:
            assert seccomp.seccomp_rule_add_array(rules, allow, number, 0, None) == 0

    def enter():
        assert seccomp.seccomp_load(rules) == 0

    return enter


def run(command, variables, **arguments):
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    variables = {"PATH": os.environ["PATH"]} | variables
    arguments |= {"capture_output": True, "text": True, "timeout": 120}
    return subprocess.run(command, env=variables, check=False, **arguments)


def under_cling(options):
    return {"LD_PRELOAD": str(BUILD / "lib/libcling.so"), "CLING_OPTIONS": options}


def expect_good_scans(result, options):
    assert result.returncode == 0, result.stderr
    child, parent = (tuple(map(int, line.split())) for line in result.stdout.splitlines())
    assert child[1] == parent[1] == 0, f"scans failed: {result.stderr}"
    if options in SCANNING and "leaks" not in options:
        assert min(child[0], parent[0]) > 0


def trace(folder, variables, word):
    """The result, the names of all calls, and of those that Cling's own code made."""
    settings = [f"--env={name}={value}" for name, value in variables.items()]
    result = run(["strace", "-fiy", "-s0", "-o", folder / "log", *settings, SERVICE, word], {})
    log = (folder / "log").read_text()
    calls = re.findall(r"^\d+ +\[([0-9a-f]+)\] (\w+)\(", log, re.MULTILINE)
    own = range(0)
    if variables:
        # The loader's first mapping of a file spans all of it.
        size, start = re.search(r"mmap\(NULL, (\d+), .*libcling.* = (0x\w+)", log).groups()
        own = range(int(start, 16), int(start, 16) + int(size))
    return result, {it for _, it in calls}, {it for where, it in calls if int(where, 16) in own}


@pytest.fixture(scope="module")
def calls_added(tmp_path_factory):
    """Gives the result of a run, and the calls that Cling made, itself or through libc."""
    folder = tmp_path_factory.mktemp("trace")
    # The kernel makes the first, and libc the second if threads happen to contend.
    usual = cache(lambda word: trace(folder, {}, word)[1] | {"restart_syscall", "futex"})

    def find(options, word):
        result, every, own = trace(folder, under_cling(options), word)
        assert "mmap" in own
        return result, own | (every - usual(word))

    return find


@pytest.mark.parametrize("user", USERS)
@pytest.mark.parametrize("options", OPTIONS)
def test_makes_only_the_listed_calls(calls_added, options, user):
    result, calls = calls_added(options, user)
    expect_good_scans(result, options)
    assert calls - listed_for(options, is_filtered=False) == set()


def test_report_makes_only_the_listed_calls(calls_added, tmp_path):
    result, calls = calls_added(f"mode=detect:halt_on_error=0:log={tmp_path}/%p", "fault")
    assert result.returncode == 23
    assert calls - names(SECTION) == set()


@pytest.mark.parametrize("user", USERS)
@pytest.mark.parametrize("options", OPTIONS)
def test_runs_under_the_filter_for_services(enter_filter, options, user):
    assert listed_for(options, is_filtered=True) - calls_in("@system-service") == set()
    expect_good_scans(run([SERVICE, user], under_cling(options), preexec_fn=enter_filter), options)


def test_filter_kills(enter_filter):
    if "mincore" in calls_in("@system-service"):
        pytest.skip("this systemd allows the call")
    assert run([SERVICE, "mincore"], {}, preexec_fn=enter_filter).returncode == -signal.SIGSYS


def test_every_call_in_the_source_is_listed():
    """This covers the paths that no run here takes."""
    sources = [it for it in (ROOT / "lib").rglob("*") if it.suffix in (".h", ".cpp")]
    calls = {call for it in sources for call in re.findall(r"\w\(SYS_(\w+)", it.read_text())}
    assert "mmap" in calls
    assert calls - names(SECTION) == set()
