"""Every cell of the table of bug kinds in docs/security.md is what happens.

The table is the list of tests. A column's heading is its CLING_OPTIONS after `mode=`, and a row
names its function in bugs.c.
"""

import os
import re
import resource
import signal
import subprocess
from pathlib import Path

import pytest
from bug_table import CELLS

BUILD = Path(os.environ["CLING_BUILD"]).resolve()
BUGS = BUILD / "test/bug_kinds/bugs"


def outcome(bug, mode):
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    variables = {"LD_PRELOAD": str(BUILD / "lib/libcling.so"), "CLING_OPTIONS": f"mode={mode}"}
    program = BUGS.with_name("bugs-refcount") if mode.startswith("refcount") else BUGS
    result = subprocess.run(
        [program, bug], env=variables, capture_output=True, text=True, timeout=120, check=False
    )
    if result.returncode == 0:
        return result.stdout.strip()
    assert result.returncode == -signal.SIGABRT, result.stderr
    return re.search(r"^cling: ([a-z-]+): ", result.stderr, re.MULTILINE)[1]


@pytest.mark.parametrize(("bug", "mode", "cell"), CELLS)
def test_cell_is_what_happens(bug, mode, cell):
    assert outcome(bug, mode) == cell


def test_every_bug_has_a_row():
    listed = subprocess.run([BUGS, "--list"], capture_output=True, text=True, check=True).stdout
    assert {bug for bug, _, _ in CELLS} == set(listed.split())
