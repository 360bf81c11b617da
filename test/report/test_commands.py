"""What all commands share: their input, their output and long names."""

import json
import os
import random
import signal
import subprocess
import sys

import pytest
from shop import BUILD, HOSTILE, RELEASED, line_of, output, report, service

sys.path.insert(0, str(BUILD / "share/cling-malloc"))
from cling_report.names import LONGEST_NAME, shorten

COMMANDS = ["table", "html", "audit", "metrics", "pprof", "diff"]


def words_for(command, *source):
    return [command, *source * (2 if command == "diff" else 1)]


@pytest.mark.parametrize("command", COMMANDS)
def test_reads_a_process_a_capture_and_a_released_profile(command, tmp_path):
    with service("s") as running:
        for source in (running.pid, [running.capture(tmp_path / "capture")], [RELEASED]):
            assert output(*words_for(command, *source), "-o", "-", text=False)


def test_table_of_a_capture_has_no_counts_and_says_where_memory_is():
    with service("sb") as running:
        table = output("table", *running.pid).splitlines()
        refusal = report("table", "--sort", "peak", *running.pid)
    assert table[1].startswith("Resident ")
    assert table[3].split() == ["POOL", "LIVE", "OBJECTS", "SLOTS", "SITE"]
    assert table[4].split()[1:6] == ["400.0", "KiB", "100", "4096", "leak_buffer"]
    assert (refusal.returncode, refusal.stdout) == (1, "")
    assert "profile=" in refusal.stderr


@pytest.mark.parametrize(
    "words",
    [
        ["table"],
        ["table", RELEASED, "--pid", "1"],
        ["diff", RELEASED],
        ["audit", "--pid", "12 13"],
        ["capture", "-o", "-"],
        ["metrics", RELEASED, "--label", "site=a"],
    ],
)
def test_rejects_a_wrong_command_line(words):
    result = report(*words)
    assert (result.returncode, result.stdout) == (2, "")
    assert "error: " in result.stderr


def test_reads_standard_input():
    assert "1,025 allocations" in output("table", "-", input=RELEASED.read_text())


@pytest.mark.parametrize("command", ["table", "audit", "diff"])
def test_names_cannot_drive_a_terminal(shop, command):
    def rename(profile):
        profile.update(program=HOSTILE, options={HOSTILE: HOSTILE}, memory={HOSTILE: 1})
        for pool in profile["pools"]:
            pool["name"] = HOSTILE

    shop.edit(rename)
    text = output(command, *[RELEASED] * (command == "diff"), shop.profile)
    assert "\\x1b[2J" in text
    assert text.replace("\n", "").isprintable()


def test_output_is_replaced_whole_or_not_at_all(tmp_path):
    file, link = tmp_path / "file", tmp_path / "link"
    file.write_text("old")
    file.chmod(0o640)
    link.symlink_to(file)
    command = ["prlimit", "--fsize=100", BUILD / "bin/cling-report", "html", RELEASED, "-o", link]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (result.returncode, file.read_text()) == (1, "old")
    assert f"cannot write {link}: File too large" in result.stderr
    output("html", RELEASED, "-o", link)
    assert file.read_text().endswith("</html>\n")
    assert file.stat().st_mode & 0o777 == 0o640
    assert set(tmp_path.iterdir()) == {file, link}


def test_ends_quietly_at_a_closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    command = [BUILD / "bin/cling-report", "metrics", RELEASED]
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (result.returncode, result.stderr) == (-signal.SIGPIPE, b"")


@pytest.mark.parametrize("member", ["root", "file"])
def test_finds_a_binary_where_the_capture_saw_it(shop, tmp_path, member):
    moved = tmp_path / "root" / shop.path.relative_to("/")
    moved.parent.mkdir(parents=True)
    shop.path.rename(moved)
    shop.install("shop_rebuilt")
    place = {member: str(tmp_path / "root" if member == "root" else moved)}
    shop.edit(lambda profile: profile.update(modules=[m | place for m in profile["modules"]]))
    assert line_of("arena") in output("table", shop.profile)


LONG = "std::basic_string<char, std::char_traits<char>, std::allocator<char> >"


@pytest.mark.parametrize(
    ("name", "short"),
    [
        ("std::vector<Token>::grow(int)", "std::vector<Token>::grow(int)"),
        (f"std::vector<{LONG} >::grow()", "std::vector<std::basic_string<...> >::grow()"),
        (f"A<{LONG} >::operator<<(int)", "A<std::basic_string<...> >::operator<<(int)"),
        (f"A<{LONG} >::operator->() const", "A<std::basic_string<...> >::operator->() const"),
        (f"(anonymous namespace)::f({LONG}, {LONG}, {LONG})", "(anonymous namespace)::f(...)"),
    ],
)
def test_shortens_the_innermost_arguments_first(name, short):
    assert shorten(name) == short


def test_any_name_gets_short():
    generator = random.Random(1)
    for _ in range(500):
        parts = generator.choices(["<", ">", "(", ")", "::", "operator", "a", ", ", "..."], k=90)
        assert 0 < len(shorten("".join(parts))) <= LONGEST_NAME


def test_full_names_on_request(shop):
    name = f"std::map<{LONG}, {LONG} >"
    shop.edit(lambda profile: profile["pools"][0].update(name=name))
    assert name not in output("table", shop.profile)
    assert name in output("table", "--full-names", shop.profile)
    sites = json.loads(output("diff", "--json", RELEASED, shop.profile))["sites"]
    assert name in [site["name"] for site in sites]
