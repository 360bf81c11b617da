"""Runs subject.c, and compares a profile with what it says it holds."""

import functools
import os
import subprocess
from pathlib import Path

BUILD = Path(os.environ["CLING_BUILD"]).resolve()
PROGRAMS = BUILD / "test/capture"
SUBJECT = PROGRAMS / "capture_subject"
LIBRARY = BUILD / "lib/libcling.so"
READER = BUILD / "libexec/cling-malloc/cling-capture"
SITES = ["few", "many", "huge", "wrapped", "also_wrapped", "copied"]
SITES += ["varied", "aligned", "empty", "crossed", "gone", "grown"]
MODES = ["pool", "hardened", "quarantine", "hardened+quarantine", "refcount", "detect"]


def gcore(pid, folder):
    subprocess.run(["gcore", "-o", folder / "core", str(pid)], check=True, capture_output=True)
    return folder / f"core.{pid}"


def wait_for_state(pid, state):
    while f") {state} " not in Path(f"/proc/{pid}/stat").read_text():
        os.sched_yield()


class Subject:
    def __init__(self, options="", command=(SUBJECT,), preload=LIBRARY, variables=(), **arguments):
        environment = {"CLING_OPTIONS": options, "LD_PRELOAD": str(preload), **dict(variables)}
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={"PATH": os.environ["PATH"], **environment},
            **arguments,
        )
        self.pid = self.process.pid
        self.ask("nothing", "")

    def ask(self, command, argument=""):
        print(command, argument, file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        assert answer.endswith("\n"), "the subject has ended"
        return [int(word) for word in answer.split()]

    def holdings(self):
        return {site: tuple(self.ask("tell", site)) for site in SITES}

    def end(self):
        self.process.kill()
        self.process.communicate()


@functools.cache
def functions_of(program):
    listing = subprocess.check_output(["nm", "--print-size", "--defined-only", program], text=True)
    rows = (line.split() for line in listing.splitlines())
    return {
        row[3]: range(int(row[0], 16), int(row[0], 16) + int(row[1], 16))
        for row in rows
        if len(row) == 4
    }


def pools_of(profile, function, program=SUBJECT):
    """Those whose chain passes through the function."""
    return [
        pool
        for pool in profile["pools"]
        for frame in pool["frames"]
        if frame["module"] is not None
        and Path(profile["modules"][frame["module"]]["path"]).name == program.name
        and frame["offset"] in functions_of(program)[function]
    ]


def holding(profile, function, program=SUBJECT):
    pools = pools_of(profile, function, program)
    return sum(pool["live_objects"] for pool in pools), sum(pool["live_bytes"] for pool in pools)


def holdings(profile, program=SUBJECT):
    return {site: holding(profile, site, program) for site in SITES}
