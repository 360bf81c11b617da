"""Processes that cannot be read, and those whose files are elsewhere."""

import os
import re
import shutil
import struct
import subprocess
import tempfile
from pathlib import Path

import pytest
from cling_report import ReportError
from cling_report.capture import NotProtectedError, capture_process
from subject import BUILD, LIBRARY, PROGRAMS, READER, SUBJECT, holding, holdings, wait_for_state

NOBODY = 65534
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="it changes user or root")


def module_named(profile, name):
    [module] = [module for module in profile["modules"] if Path(module["path"]).name == name]
    return module


@pytest.fixture
def public():
    """A folder that any user can read, with the reader, the library and the subject."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        for file in (READER, LIBRARY, SUBJECT):
            shutil.copy(file, folder)
        yield folder


def test_process_without_cling(start):
    with pytest.raises(NotProtectedError, match=r"not loaded.*cling-run") as failure:
        capture_process(start(preload="").pid)
    assert not failure.value.is_loaded


def test_process_whose_malloc_is_another(start):
    subject = start(preload="")
    subject.ask("plugin", LIBRARY)
    with pytest.raises(NotProtectedError, match="malloc comes first") as failure:
        capture_process(subject.pid)
    assert failure.value.is_loaded


def test_ids_that_are_no_live_process(start):
    with pytest.raises(ReportError, match="there is no process 4194305"):
        capture_process(2**22 + 1)
    subject = start()
    subject.ask("churn", 1)
    [thread] = {int(task.name) for task in Path(f"/proc/{subject.pid}/task").iterdir()} - {
        subject.pid
    }
    with pytest.raises(ReportError, match=f"is a thread of process {subject.pid}"):
        capture_process(thread)
    subject.process.kill()
    os.waitid(os.P_PID, subject.pid, os.WEXITED | os.WNOWAIT)
    wait_for_state(subject.pid, "Z")
    with pytest.raises(ReportError, match="has exited"):
        capture_process(subject.pid)


def test_library_of_the_first_release(start, tmp_path):
    """That one has only the marker's note."""
    content = LIBRARY.read_bytes()
    note = struct.pack("<III", 6, 4, 2) + b"Cling\0"
    assert content.count(note) == 1
    (tmp_path / "old.so").write_bytes(content.replace(note, note.replace(b"Cling", b"Other")))
    subject = start(preload=tmp_path / "old.so")
    with pytest.raises(ReportError, match=r"old\.so, as loaded from a release that cannot"):
        capture_process(subject.pid)
    assert subprocess.call([BUILD / "bin/cling-run", "--check", str(subject.pid)]) == 0


def test_library_with_another_layout(start):
    subject = start()
    symbols = subprocess.check_output(["nm", LIBRARY], text=True).splitlines()
    [offset] = [int(line.split()[0], 16) for line in symbols if line.endswith(" cling_layout")]
    maps = Path(f"/proc/{subject.pid}/maps").read_text().splitlines()
    base = next(int(line.split("-")[0], 16) for line in maps if "libcling" in line)
    subject.ask("spoil", base + offset)
    with pytest.raises(ReportError, match="another layout; use the cling-report of that version"):
        capture_process(subject.pid)


@as_root
def test_refusal_names_its_cause(start, public):
    nobody = {"user": NOBODY, "group": NOBODY, "extra_groups": []}

    def read_as_nobody(subject):
        command = [public / READER.name, "--pid", str(subject.pid)]
        return subprocess.run(command, capture_output=True, text=True, check=False, **nobody)

    assert "belongs to another user, so capture as root" in read_as_nobody(start()).stderr
    own = start(command=[public / SUBJECT.name], preload=public / LIBRARY.name, **nobody)
    assert read_as_nobody(own).returncode == 0
    own.ask("dumpable", 0)
    assert "is not dumpable" in read_as_nobody(own).stderr


@as_root
def test_files_that_an_upgrade_has_replaced(start, public):
    subject = start(command=[public / SUBJECT.name], preload=public / LIBRARY.name)
    subject.ask("fill")
    for file in (LIBRARY, SUBJECT):
        (public / file.name).unlink()
        shutil.copy("/bin/true", public / file.name)
    profile = capture_process(subject.pid)
    assert holdings(profile) == subject.holdings()
    assert profile["program"] == str(public / SUBJECT.name)
    module = module_named(profile, SUBJECT.name)
    assert Path(module["file"]).read_bytes() == SUBJECT.read_bytes()


@as_root
def test_process_that_has_changed_its_root(start, tmp_path):
    subject = start()
    subject.ask("chroot", tmp_path)
    subject.ask("fill")
    profile = capture_process(subject.pid)
    assert holdings(profile) == subject.holdings()
    assert module_named(profile, SUBJECT.name).keys() == {"path", "build_id"}


@as_root
def test_container(start, tmp_path):
    if subprocess.call(["unshare", "--mount", "--pid", "--fork", "true"]) != 0:
        pytest.skip("this machine allows no namespaces")
    program = PROGRAMS / "capture_static"
    script = 'mount -t tmpfs none "$0" && install -Dt "$0/srv" "$1" && exec chroot "$0" "$2"'
    command = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-c", script]
    subject = start(command=[*command, tmp_path, program, f"/srv/{program.name}"], preload="")
    subject.ask("fill")
    [pid] = subprocess.check_output(["pgrep", "-P", str(subject.pid)], text=True).split()
    root = Path(f"/proc/{pid}/root")
    profile = capture_process(int(pid))
    assert holdings(profile, program) == subject.holdings()
    module = module_named(profile, program.name)
    assert (module["root"], module["path"]) == (str(root), f"/srv/{program.name}")

    table = [BUILD / "bin/cling-report", "table", "--pid", pid]
    lines = subprocess.check_output(table, text=True, stderr=subprocess.STDOUT)
    assert lines.startswith(f"/srv/{program.name}, process {pid}")
    assert re.search(r"also_wrapped \S*subject\.c:\d+", lines)

    # A link is not followed, even one that comes back to the right file.
    os.link(root / "srv" / program.name, root / program.name)
    (root / "srv" / program.name).unlink()
    (root / "srv" / program.name).symlink_to(root / program.name)
    profile = capture_process(int(pid))
    assert "root" not in module_named(profile, program.name)
    assert holding(profile, "wrapped", program)[0] == 7
