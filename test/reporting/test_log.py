"""A report reaches its log whatever a daemon has done, and never any other file."""

import json
import os
import resource
import signal

import pytest
from conftest import run

FIRST_LINE = "cling: double-free: free of the 64-byte slot at 0x"
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="it changes user or root")


def expect_report(result, text):
    assert result.returncode in (-signal.SIGABRT, 128 + signal.SIGABRT), result
    assert text.count(FIRST_LINE) == 1, text
    assert "current stack:" in text


@pytest.mark.parametrize(
    "before",
    [
        "",
        "close_all",
        "chdir=/",
        "fork=1 close_all",
        pytest.param("setuid", marks=as_root),
        pytest.param("chroot=jail", marks=as_root),
        pytest.param("close_all setuid", marks=as_root),
        pytest.param("close_all fork=1 chroot=jail setuid", marks=as_root),
        pytest.param("fork=1 close_all chroot=jail", marks=as_root),
    ],
)
def test_daemon_appends_to_its_log(steps, folder, before):
    (folder / "jail" / folder.relative_to("/")).mkdir(parents=True)
    log = folder / "log"
    log.write_text("older\n")
    result = run(steps, *before.split(), "go", options="log=log", cwd=folder)
    expect_report(result, log.read_text())
    assert log.read_text().startswith("older\ncling: ")
    assert f"({steps}+0x" in log.read_text()
    assert result.stderr == ""


@pytest.mark.parametrize("before", ["", pytest.param("setuid", marks=as_root)])
def test_each_process_has_its_own_file_and_a_clean_one_leaves_none(steps, folder, before):
    result = run(steps, "fork=1", "pid", *before.split(), "go", options=f"log={folder}/%%.%p")
    (log,) = folder.iterdir()
    assert log.name == f"%.{int(result.stdout)}"
    expect_report(result, log.read_text())


@pytest.mark.parametrize("rotation", ["mv log old", "mv log old; : >log", "rm log"])
def test_rotated_log_is_followed(steps, folder, rotation):
    shell = f"shell=unset CLING_OPTIONS; {rotation}"
    result = run(steps, shell, "go", options="log=log", cwd=folder)
    expect_report(result, (folder / "log").read_text())


def test_reused_descriptors_are_left_alone(steps, folder):
    def more_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (1100, 1100))

    result = run(
        steps, "reuse_all=data", "go", options="log=log", cwd=folder, preexec_fn=more_files
    )
    expect_report(result, (folder / "log").read_text())
    # Only the kept descriptor is left to try.
    words = ["shell=rm log; mkdir log", "reuse_all=data", "go"]
    result = run(steps, *words, options="log=log", cwd=folder, preexec_fn=more_files)
    assert result.returncode == -signal.SIGABRT
    assert (folder / "data").read_text() == ""


def test_fallback_spares_a_data_file_and_follows_a_redirection(steps, folder):
    run(steps, "reuse_stderr=data", "go", options="log=missing/log", cwd=folder)
    assert (folder / "data").read_text() == ""
    result = run(steps, "append_stderr=errors", "go", options="log=missing/log", cwd=folder)
    expect_report(result, (folder / "errors").read_text())


@pytest.mark.parametrize("is_late", [False, True])
@pytest.mark.parametrize(
    ("trap", "reason"),
    [
        ("ln -s ../private/log logs/log", "symbolic link"),
        ("ln -s ../private/new logs/log", "symbolic link"),
        ("ln private/log logs/log", "hard link"),
        ("rmdir logs; ln -s private logs", "symbolic link"),
        ("rmdir logs", "no such folder"),
        ("mkdir logs/log", "not a file"),
        ("mkfifo logs/log", "nothing reads it"),
    ],
)
def test_bad_log_falls_back_and_says_why(steps, folder, trap, reason, is_late):
    run("sh", "-c", "mkdir logs private; : >private/log", cwd=folder)
    late = [f"shell=rm logs/log; {trap}"] if is_late else []
    if not is_late:
        run("sh", "-c", trap, cwd=folder)
    result = run(steps, *late, "go", options="log=logs/log", cwd=folder)
    expect_report(result, result.stderr)
    assert f"cling: cannot write the log {folder}/logs/log: " in result.stderr
    assert reason in result.stderr
    assert [file.read_text() for file in (folder / "private").iterdir()] == [""]


@pytest.mark.parametrize(("log", "before"), [("/dev/full", "warm"), ("log", "file_limit")])
def test_full_log_falls_back(steps, folder, log, before):
    result = run(steps, before, "go", options=f"log={log}", cwd=folder)
    expect_report(result, result.stderr)
    assert "there is no room" in result.stderr


def test_pipe_that_nobody_empties_does_not_hold_the_process(steps, folder):
    os.mkfifo(folder / "log")
    with os.fdopen(os.open(folder / "log", os.O_RDWR | os.O_NONBLOCK), "wb", buffering=0) as pipe:
        while pipe.write(bytes(4096)):
            pass
        result = run(steps, "go", options="log=log", cwd=folder)
    expect_report(result, result.stderr)


@pytest.mark.parametrize(
    ("options", "status"), [("", -signal.SIGABRT), ("sample=1:halt_on_error=0", 0)]
)
def test_closed_pipe_raises_no_signal(steps, options, status):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        assert run(steps, "go", options=options, stderr=pipe).returncode == status


def test_descriptor_is_kept_only_for_a_log_and_not_across_exec(steps, folder):
    def descriptors(step, options):
        return run(steps, f"{step}; :", options=options, cwd=folder).stdout.split()

    assert descriptors("shell=ls /proc/$PPID/fd", "") == ["0", "1", "2"]
    assert len(descriptors("shell=ls /proc/$PPID/fd", "log=log")) == 4
    assert descriptors("exec=ls /proc/$$/fd", "log=log") == ["0", "1", "2"]


@pytest.mark.parametrize("form", ["text", "json"])
def test_processes_that_share_a_log_do_not_interleave(steps, folder, form):
    run(steps, "fork=40", "go", options=f"log={folder}/log:log_format={form}")
    text = (folder / "log").read_text()
    if form == "json":
        assert len({json.loads(line)["pid"] for line in text.splitlines()}) == 40
    else:
        reports = text.split("cling: ")[1:]
        assert len(reports) == 40
        assert all(report.count("\n  process ") == 1 for report in reports)


def test_warning_goes_to_the_log(steps, folder):
    result = run(steps, options="log=log:log_format=json:profile=missing/p", cwd=folder)
    record = json.loads((folder / "log").read_text())
    assert (result.returncode, result.stderr) == (0, "")
    assert (record["kind"], record["address"], record["stack"]) == ("warning", None, [])
    assert record["message"].startswith("cannot write the profile missing/p: ")
