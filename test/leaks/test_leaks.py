"""leaks=1 and cling_report_leaks()."""

import re

import pytest
from conftest import LIB, SHARED, check, counts, each_mode, records, run

# Of direct and of indirect objects.
LOST = {
    "small": (1, 0),
    "empty": (1, 0),
    "large": (1, 0),
    "many": (500, 0),
    "list=5": (1, 4),
    "cycle": (1, 2),
    "held_cycle": (1, 3),
    "parent": (1, 2),
    "behind_freed": (1, 0),
    "beside_kept": (1, 0),
    "after_end_pointer=64": (1, 0),
    "after_end_pointer=4096": (1, 0),
    "after_end_pointer=65536": (1, 0),
    "in_ended_thread": (1, 0),
    "below_sleeping_thread": (1, 0),
}
KEPT = "kept_list=50 odd_pointers own_mappings odd_objects libc_objects"
WAYS = {
    "O0": ("-O0", *SHARED),
    "O2": ("-O2", *SHARED),
    "no-pie": ("-O0", "-no-pie", "-fno-pie", *SHARED),
    "static": ("-O0", "-static", LIB / "libcling.a"),
}


@pytest.fixture(scope="module", params=WAYS)
def dropped(build, request):
    return build("dropped.c", *WAYS[request.param])


@each_mode
def test_variables_of_returned_functions_hide_no_leak(dropped, mode):
    result, leaks = check(dropped, mode, "text")
    assert (result.returncode, result.stdout, counts(leaks)) == (23, "main\ntext\n", (2, 0))


@each_mode
@pytest.mark.parametrize("scene", LOST)
def test_lost_objects_are_found_and_divided(scenes, mode, scene):
    result, leaks = check(scenes, mode, scene)
    assert (result.returncode, counts(leaks)) == (23, LOST[scene])


@each_mode
@pytest.mark.parametrize(
    "end", ["", "exit_holding", "exit_in_thread", "exit_in_coroutine", "exit_in_handler"]
)
def test_what_can_be_reached_is_no_leak(scenes, plugin, mode, end):
    result, leaks = check(scenes, mode, f"{KEPT} keep_in_plugin={plugin} {end}")
    assert (result.returncode, leaks, records(result, "summary")) == (0, [], [])


@each_mode
def test_threads_in_the_midst_of_malloc_make_no_leak(scenes, mode):
    result, leaks = check(scenes, mode, "busy_threads ask ask ask")
    assert (result.returncode, result.stdout, leaks) == (0, "0\n0\n0\n", [])


def test_long_lists_are_followed(scenes):
    _, leaks = check(scenes, "", "kept_list=1000000 list=1000000")
    assert counts(leaks) == (1, 999_999)


@each_mode
def test_leaks_come_by_site_with_the_direct_and_the_largest_first(scenes, mode):
    result, leaks = check(scenes, mode, "small list=100 many method")
    assert [(leak["direct"], leak["objects"]) for leak in leaks] == [
        (True, 500),
        (True, 1),
        (True, 1),
        (True, 1),
        (False, 99),
    ]
    sizes = [leak["bytes"] / leak["objects"] for leak in leaks]
    assert sizes == [64, 4000, 48, 32, 48]
    assert all(leak["stack"][0]["module"] == str(scenes) for leak in leaks)
    (summary,) = records(result, "summary")
    assert summary["indirect_leaks"] == {"bytes": leaks[-1]["bytes"], "objects": 99}


def test_detect_tells_the_callers_of_one_site_apart(scenes):
    _, leaks = check(scenes, "mode=detect", "list=1 parent")
    assert [(leak["bytes"], leak["direct"]) for leak in leaks] == [(160, 1), (48, 1), (96, 0)]


def test_text(scenes):
    result = run(scenes, "list=3", options="leaks=1:mode=detect")
    lines = [line for line in result.stderr.splitlines() if line.startswith("cling: ")]
    assert [re.sub(r"0x\w+|(?<=process )\d+", "N", line) for line in lines] == [
        "cling: leak: direct leak of 48 bytes in 1 object, the 48-byte object at N",
        "cling: leak: indirect leak of 96 bytes in 2 objects, such as the 48-byte object at N",
        "cling: summary: process N; 144 bytes in 3 objects leaked, "
        "96 bytes in 2 objects of that indirectly",
    ]


@each_mode
def test_program_may_ask_at_any_time_without_the_option(scenes, mode):
    words = ["ask", "small", "ask", "ask", "method", "ask"]
    result = run(scenes, *words, options=f"{mode}:log_format=json")
    none, first, again, both = map(int, result.stdout.split())
    assert (result.returncode, none, len(records(result, "leak"))) == (0, 0, 4)
    assert (first, again, both) == (32, 32, 4032)


def test_objects_that_touch_are_told_apart_without_the_option(scenes):
    assert run(scenes, "odd_pointers", "ask", "beside_kept", "ask").stdout == "0\n16\n"


def test_asking_hides_nothing_from_the_check_at_exit(scenes):
    assert counts(check(scenes, "", "list=3 ask ask")[1]) == (3, 6)


def test_fork_waits_for_a_check(scenes):
    assert run(scenes, "ask_and_fork").returncode == 0


@pytest.mark.parametrize(
    ("options", "status"), [("", 23), ("exit_code=9", 9), ("exit_code=0", 3), ("leaks=0", 3)]
)
def test_exit_status(build, options, status):
    assert check(build("dropped.c", *SHARED), options)[0].returncode == status


def test_forked_child_checks_itself(scenes):
    result, leaks = check(scenes, "", "in_child small")
    assert (result.returncode, result.stdout, counts(leaks)) == (0, "child 23\n", (1, 0))


def test_child_keeps_the_objects_of_the_threads_that_it_lost(scenes):
    result, _ = check(scenes, "", "holding_thread in_child")
    assert (result.returncode, result.stdout) == (0, "child 0\n")


def test_underscore_exit_makes_no_check(scenes):
    result, leaks = check(scenes, "", "small quit")
    assert (result.returncode, leaks) == (4, [])


@pytest.mark.parametrize("words", ["close_stderr", "in_child close_stderr_at_exit"])
def test_report_comes_although_the_program_closes_standard_error(scenes, words):
    assert counts(check(scenes, "", f"{words} small")[1]) == (1, 0)


def test_check_that_cannot_be_made_does_not_pass(scenes):
    result, _ = check(scenes, "", "no_descriptors ask")
    assert (result.returncode, result.stdout) == (23, "-1\n")
    assert result.stderr.count("cannot check for leaks: the scan failed") == 2
