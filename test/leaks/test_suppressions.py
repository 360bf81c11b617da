"""suppressions=FILE, and the summary."""

import signal

import pytest
from conftest import LAUNCHER, check, counts, records, run


@pytest.fixture
def option(tmp_path):
    def write(text):
        (tmp_path / "known").write_bytes(text.encode())
        return f"suppressions={tmp_path}/known"

    return write


@pytest.fixture(scope="module")
def binutils(tmp_path_factory):
    """A PATH with addr2line alone, which also starts faster."""
    folder = tmp_path_factory.mktemp("path")
    (folder / "addr2line").symlink_to("/usr/bin/addr2line")
    return folder


@pytest.mark.parametrize(
    ("pattern", "is_match"),
    [
        ("forget", True),
        ("shop::Till::forget(int)", True),
        ("^shop::*::f*t(int)$", True),
        ("scenes.cpp$", True),
        ("/scenes$", True),
        ("*", True),
        ("^forget", False),
        ("forget$", False),
        ("^shop$", False),
        ("forget*Till", False),
        ("^shop::Till::forget(int)*)$", False),
        ("Forget", False),
    ],
)
def test_patterns(scenes, option, binutils, pattern, is_match):
    result, leaks = check(scenes, option(f"leak:{pattern}\n"), "method", path=binutils)
    assert (result.returncode, len(leaks)) == ((0, 0) if is_match else (23, 1))
    assert not records(result, "warning")


def test_file_may_come_from_any_editor_and_is_read_at_the_start(scenes, option, tmp_path):
    option("\ufeff# A comment\r\n\r\n \t leak:nothing \r\n  # leak:small\nleak: forget\t")
    result, leaks = check(scenes, "suppressions=known", "move_away small method", cwd=tmp_path)
    assert [leak["bytes"] for leak in leaks] == [32]
    assert records(result, "summary")[0]["suppressed_leaks"] == {"bytes": 4000, "objects": 1}


def test_launcher_lets_children_in_other_folders_find_the_file(scenes, option, tmp_path):
    option("leak:/scenes$")
    command = ("-o", "leaks=1", "-o", "suppressions=known", "env", "-C", "/", scenes, "small")
    result = run(LAUNCHER, *command, cwd=tmp_path)
    assert (result.returncode, result.stderr) == (0, "")


def test_detect_matches_any_frame(scenes, option):
    _, leaks = check(scenes, "mode=detect:" + option("leak:^method"), "method small")
    assert [leak["bytes"] for leak in leaks] == [32]


def test_what_only_a_suppressed_leak_points_to_is_not_reported(scenes, option, binutils):
    result, leaks = check(scenes, option("leak:^parent"), "parent list=4", path=binutils)
    assert counts(leaks) == (1, 3)
    assert records(result, "summary")[0]["suppressed_leaks"]["objects"] == 3


def test_library_with_a_relative_path_is_found_after_a_chdir(scenes, plugin, option, binutils):
    words = "lose_in_plugin=./plugin move_away"
    result, _ = check(scenes, option("leak:plugin.c$"), words, cwd=plugin.parent, path=binutils)
    assert (result.returncode, result.stderr) == (0, "")


def test_want_of_a_symbolizer_is_said(scenes, option, tmp_path):
    result, leaks = check(scenes, option("leak:forget"), "method small", path=tmp_path)
    (warning,) = records(result, "warning")
    assert (result.returncode, len(leaks)) == (23, 2)
    assert "could not be judged, since neither llvm-symbolizer" in warning["message"]
    result, _ = check(scenes, option("leak:/scenes$"), "method", path=tmp_path)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("leak:a\n\nrace:b\n", "line 3: unknown kind 'race'; the kinds are use-after-free,"),
        ("write-after-free:b", "line 1: unknown kind"),
        ("forget", "line 1: it is not KIND:pattern"),
        ("leak: \r\n", "line 1: the pattern is empty"),
        ("l\0e\0a\0k\0", "not text"),
        pytest.param("#" * (2**20 + 1), "larger than 1 MiB", id="large"),
    ],
)
def test_bad_file_ends_the_process_before_main(scenes, option, text, complaint):
    result = run(scenes, "ask", options=option(text))
    assert (result.returncode, result.stdout) == (1, "")
    assert complaint in result.stderr


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("suppressions=/no/file", "suppressions /no/file: there is no such file"),
        ("suppressions=/", "it is not a file"),
        ("suppressions=/dev/zero", "larger than 1 MiB"),
        ("symbolize=1:symbolizer=/no/tool", "symbolizer must be"),
    ],
)
def test_bad_path_ends_the_process_before_main(scenes, options, complaint):
    result = run(scenes, "ask", options=options)
    assert (result.returncode, result.stdout) == (1, "")
    assert complaint in result.stderr


@pytest.mark.parametrize("mode", ["mode=detect", "sample=1"])
def test_suppressed_error_is_survived_and_the_next_still_halts(scenes, option, mode):
    options = f"{mode}:log_format=json:" + option("use-after-free:^use_freed()\nleak:*")
    result = run(scenes, "use_freed", options=options)
    assert (result.returncode, result.stderr) == (0, "")
    # The same instruction and site, by another caller.
    result = run(scenes, "use_freed", "use_freed_too", options=options)
    assert result.returncode == -signal.SIGABRT
    assert [error["fatal"] for error in records(result, "use-after-free")] == [True]


def test_run_ends_with_a_summary(scenes, option):
    options = "mode=detect:halt_on_error=0:" + option("use-after-free:use_freed_too")
    words = "use_freed_too use_freed free_twice use_freed use_freed small"
    result, _ = check(scenes, options, words)
    (summary,) = records(result, "summary")
    assert result.returncode == 23
    assert '"summary"' in result.stderr.splitlines()[-1]
    assert summary["errors"] == {"use-after-free": 1, "double-free": 1}
    assert summary["message"].split("; ")[1:] == [
        "2 errors: 1 use-after-free, 1 double-free",
        "2 repeats not shown",
        "1 error suppressed",
        "32 bytes in 1 object leaked",
    ]
