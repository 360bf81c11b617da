"""Core files from the kernel and from gdb, whole and damaged."""

import json
import mmap
import random
import resource
import shutil
import signal
import struct
import subprocess
from pathlib import Path

import pytest
from cling_report import ReportError
from cling_report.capture import capture_core, capture_process
from cling_report.core_dump import write_core
from subject import BUILD, MODES, PROGRAMS, READER, SUBJECT, gcore, holding, holdings

MARKED = 20_000


def kernel_core(start, folder, *arguments, coredump_filter="0x33", **keywords):
    """Also gives the holdings."""
    if not Path("/proc/sys/kernel/core_pattern").read_text().startswith("core"):
        pytest.skip("this machine sends its cores elsewhere")
    subject = start(*arguments, cwd=folder, **keywords)
    most = resource.getrlimit(resource.RLIMIT_CORE)[1]
    if most != resource.RLIM_INFINITY:
        pytest.skip("this machine limits the size of cores")
    resource.prlimit(subject.pid, resource.RLIMIT_CORE, (most, most))
    Path(f"/proc/{subject.pid}/coredump_filter").write_text(coredump_filter)
    subject.ask("fill")
    expected = subject.holdings()
    subject.process.send_signal(signal.SIGABRT)
    subject.process.wait(timeout=120)
    [core] = folder.glob("core*")
    return core, expected


def segments_of(core):
    """The offset, address and size of each, notes included."""
    table, count = struct.unpack_from("<32xQ16xH", core)
    return [struct.unpack_from("<8xQQ8xQ", core, table + 56 * index) for index in range(count)]


def count_marked(path, addresses):
    """How many of the objects that `marked` wrote lie at their addresses in the core."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as core:
        segments = iter(sorted(segments_of(core), key=lambda segment: segment[1]))
        offset = start = size = found = 0
        for address in sorted(addresses):
            while address >= start + size:
                offset, start, size = next(segments)
            at = offset + address - start
            found += core[at : at + 7] == b"marked "
        return found


@pytest.mark.parametrize("mode", MODES)
def test_kernels_core(start, mode, tmp_path):
    core, expected = kernel_core(start, tmp_path, f"mode={mode}")
    profile = capture_core(core)
    core.unlink()
    assert holdings(profile) == expected
    assert (profile["source"], profile["mode"], profile["program"]) == ("core", mode, str(SUBJECT))
    assert profile["memory"]["live"] > 0
    assert "resident" not in profile["memory"]


@pytest.mark.parametrize("coredump_filter", ["0x33", "0x3"])
def test_core_of_a_static_program(start, tmp_path, coredump_filter):
    program = PROGRAMS / "capture_static"
    arguments = {"command": [program], "preload": "", "coredump_filter": coredump_filter}
    core, expected = kernel_core(start, tmp_path, **arguments)
    assert holdings(capture_core(core), program) == expected


def test_core_without_anonymous_memory(start, tmp_path):
    core, _ = kernel_core(start, tmp_path, coredump_filter="0x10")
    with pytest.raises(ReportError, match="coredump_filter"):
        capture_core(core)


@pytest.mark.parametrize("options", ["mode=pool", "mode=hardened+quarantine,sample=3"])
def test_gdbs_core_gives_the_live_profile(start, options, tmp_path):
    subject = start(options)
    subject.ask("fill")
    live, dumped = capture_process(subject.pid), capture_core(gcore(subject.pid, tmp_path))
    for member in ("program", "pid", "options", "health", "pools", "totals", "modules"):
        assert dumped[member] == live[member]


def test_core_whose_program_is_gone_keeps_its_counts(start, tmp_path):
    program = Path(shutil.copy(SUBJECT, tmp_path))
    subject = start(command=[program])
    subject.ask("fill")
    live, core = capture_process(subject.pid), gcore(subject.pid, tmp_path)
    program.unlink()
    shutil.copy("/bin/true", program)
    profile = capture_core(core)
    assert profile["totals"] == live["totals"]
    assert holding(profile, "few") == (10, 480)
    assert holding(profile, "also_wrapped")[0] == 3000
    # The process has learned to step out of this one's wrapper.
    assert holding(profile, "wrapped")[0] == 7


def mark(subject, count):
    subject.ask("marked", count)
    subject.ask("halve", "marked")
    addresses = subject.ask("list", "marked")
    assert len(addresses) == count // 2
    return addresses


@pytest.mark.parametrize("options", ["mode=hardened", "sample=20"])
def test_gcore_holds_the_objects(start, options, tmp_path):
    subject = start(options)
    subject.ask("fill")
    addresses = mark(subject, MARKED)
    assert count_marked(gcore(subject.pid, tmp_path), addresses) == len(addresses)


def test_gcore_holds_a_small_heap_of_the_combined_mode(start, tmp_path):
    subject = start("mode=hardened+quarantine")
    addresses = mark(subject, MARKED)
    assert count_marked(gcore(subject.pid, tmp_path), addresses) == len(addresses)


@pytest.mark.parametrize("mode", ["quarantine", "hardened+quarantine", "detect"])
def test_own_gcore_holds_those_beside_guard_regions(start, mode, tmp_path):
    subject = start(f"mode={mode}")
    subject.ask("fill")
    addresses = mark(subject, 2000)
    core = tmp_path / 'a core; with "spaces"'
    command = [BUILD / "bin/cling-report", "gcore", "--pid", str(subject.pid), "-o", core]
    subprocess.run(command, check=True, timeout=120)
    assert count_marked(core, addresses) == len(addresses)
    assert holding(capture_core(core), "marked") == tuple(subject.ask("tell", "marked"))
    assert (list(tmp_path.iterdir()), core.stat().st_mode & 0o777) == ([core], 0o600)


def test_own_gcore_loses_nothing_when_it_fails(tmp_path):
    core = tmp_path / "core"
    core.write_text("earlier")
    with pytest.raises(ReportError, match="No such process"):
        write_core(2**22 + 1, core)
    with pytest.raises(ReportError, match="not a regular file"):
        write_core(2**22 + 1, tmp_path)
    assert (list(tmp_path.iterdir()), core.read_text()) == ([core], "earlier")


def test_files_that_are_no_whole_cores(start, tmp_path):
    whole = gcore(start().pid, tmp_path).read_bytes()
    other_machine = struct.pack("<H", {62: 183, 183: 62}[whole[18]])
    for content, complaint in [
        (b"", "is empty"),
        (b"text\n", "not a core file"),
        (SUBJECT.read_bytes(), "not a core file"),
        (whole[:40], "cut short"),
        (whole[: len(whole) // 2], "cut short"),
        (whole[:18] + other_machine + whole[20:], "a cling-report for that one"),
        (b"\x28\xb5\x2f\xfd" + bytes(100), "zstd -d"),
        (subprocess.check_output(["gzip"], input=whole[:1000]), "gzip -d"),
    ]:
        (tmp_path / "file").write_bytes(content)
        with pytest.raises(ReportError, match=complaint):
            capture_core(tmp_path / "file")
    for path, complaint in [(tmp_path, "not a regular file"), (tmp_path / "none", "No such file")]:
        with pytest.raises(ReportError, match=complaint):
            capture_core(path)


@pytest.mark.parametrize(
    "options", ["mode=pool", "mode=hardened+quarantine,sample=3", "mode=detect"]
)
def test_damaged_cores_give_a_profile_or_a_message(start, options, tmp_path):
    subject = start(options)
    for command in ("wrapped", "written", "marked"):
        subject.ask(command, 300)
    subject.ask("halve", "written")
    path = gcore(subject.pid, tmp_path)
    whole = capture_core(path)["pools"]
    chance = random.Random(17)
    changed = 0
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as core:
        words = memoryview(core)[: len(core) // 8 * 8].cast("Q")
        # Each page once, since views and fills repeat.
        pages = {core[at : at + 4096]: at // 8 for at in range(0, len(core) - 4096, 4096)}
        places = [at for first in pages.values() for at in range(first, first + 512) if words[at]]
        for _ in range(150):
            saved = {at: words[at] for at in chance.sample(places, chance.choice([30, 300, 3000]))}
            for at, word in saved.items():
                words[at] = chance.choice(
                    [
                        0,
                        2**64 - 1,
                        word ^ 1 << chance.randrange(64),
                        (word + chance.randrange(-64, 64) * 8) % 2**64,
                        words[chance.choice(places)],
                    ]
                )
            result = subprocess.run(
                [READER, "--core", path], capture_output=True, timeout=60, check=False
            )
            assert result.returncode in range(4), result.stderr
            assert not result.stderr.startswith(b"cannot capture")
            if result.returncode == 0:
                changed += json.loads(result.stdout.decode("latin-1"))["pools"] != whole
            for at, word in saved.items():
                words[at] = word
        words.release()
    assert changed > 10
