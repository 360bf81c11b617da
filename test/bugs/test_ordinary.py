"""One example of each ordinary heap bug is reported, as a user would run it."""

import pytest
from conftest import assert_reported, assert_silent, run

DETECT = "mode=detect:leaks=1"
OVERFLOWS = "write_after write_after_kept write_before loop_after"
OVERFLOWS += " memcpy_after memmove_before strlen_after wcscpy_after"


@pytest.fixture(scope="module")
def program(build):
    return build("ordinary.cpp")


@pytest.mark.parametrize(
    ("bug", "options", "kind"),
    [
        *((bug, DETECT, "heap-overflow") for bug in OVERFLOWS.split()),
        ("loop_before", f"{DETECT}:bounds=before", "heap-overflow"),
        ("new_free", DETECT, "mismatched-free"),
        ("malloc_delete", DETECT, "mismatched-free"),
        ("array_delete", DETECT, "mismatched-free"),
        ("leak", DETECT, "leak"),
        ("leak", "leaks=1", "leak"),
    ],
)
def test_bug_is_reported(program, bug, options, kind):
    assert_reported(run(program, bug, options=options), f"{kind}: ")


def test_correct_program_is_silent(program):
    assert_silent(run(program, "correct", options=DETECT))
