import random
import shutil
import signal
import struct

import pytest
from programs import LAUNCHER, LIBRARY, WITHOUT_PROC, check, program, run


def executable(path, content, mode=0o755):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    path.chmod(mode)
    return path


def assert_refused(result, status, reason):
    assert (result.returncode, result.stdout) == (status, "")
    assert reason in result.stderr


def test_arguments_reach_the_program_untouched():
    words = ["--mode", "a b", "", "$HOME", "--"]
    assert run(LAUNCHER, "printf", "%s|", *words).stdout == "--mode|a b||$HOME|--|"


def test_status_and_signal_are_the_programs_own():
    assert run(LAUNCHER, "--", "sh", "-c", "exit 42").returncode == 42
    assert run(LAUNCHER, "sh", "-c", "kill -TERM $$").returncode == -signal.SIGTERM


def test_existing_preload_is_kept_and_nesting_adds_nothing():
    result = run(LAUNCHER, LAUNCHER, "printenv", "LD_PRELOAD", LD_PRELOAD="libm.so.6 libdl.so.2")
    assert result.stdout == f"{LIBRARY}:libm.so.6 libdl.so.2\n"


def test_options_add_to_and_override_the_environment():
    assert "allocations" in run(LAUNCHER, "--mode=POOL", "true", CLING_OPTIONS="stats=1").stderr
    assert run(LAUNCHER, "--option", "stats=off", "true", CLING_OPTIONS="stats=1").stderr == ""


@pytest.mark.parametrize("name", ["a b,c:d=e.json", "it's.json", 'say "x".json', "größe.json"])
def test_option_value_may_hold_separators_and_quotes(tmp_path, name):
    assert run(LAUNCHER, "--option", f"profile={tmp_path / name}", "true").returncode == 0
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize(
    ("words", "status", "reason"),
    [
        (["--mode", "hardend", "echo"], 1, "hardend"),
        (["--mode", "pool:sites=none", "echo"], 1, "pool:sites=none"),
        (["--option", "zero_on_fre=1", "echo"], 1, "zero_on_fre"),
        (["--option", "stats", "echo"], 125, "NAME=VALUE"),
        (["--option", "profile='\"", "echo"], 125, "both kinds of quote"),
        (["--frobnicate", "echo"], 125, "--frobnicate"),
        (["--mode"], 125, "--mode"),
        ([], 125, "no program"),
        (["no-such-program"], 127, "no-such-program: command not found"),
        (["/no/such/program"], 127, "No such file"),
        (["/"], 126, "not a regular file"),
        ([program("static")], 126, "statically linked, so Cling cannot be preloaded; link it with"),
        ([program("static_pie")], 126, "statically linked"),
        ([program("musl")], 126, "x86_64-linux-musl.tar.gz"),
        ([program("other_loader")], 126, "neither glibc's nor musl's"),
    ],
)
def test_refuses_with_the_reason(words, status, reason):
    assert_refused(run(LAUNCHER, *words), status, reason)


@pytest.mark.parametrize(
    ("mode", "reason"),
    [(0o4755, "set-user-ID"), (0o2755, "set-group-ID"), (0o644, "cannot be executed")],
)
def test_refuses_by_file_mode(tmp_path, mode, reason):
    path = executable(tmp_path / "program", program("plain").read_bytes(), mode)
    assert_refused(run(LAUNCHER, path), 126, reason)


@pytest.mark.parametrize(
    ("offset", "patch", "advice"),
    [
        (4, b"\x01", ", which Cling does not support"),
        (18, struct.pack("<H", 243), ", which Cling does not support"),
        (18, struct.pack("<H", 183), "; use cling-malloc-"),
    ],
    ids=["32-bit", "RISC-V", "aarch64"],
)
def test_refuses_another_architecture(tmp_path, offset, patch, advice):
    image = bytearray(program("plain").read_bytes())
    image[offset : offset + len(patch)] = patch
    path = executable(tmp_path / "program", bytes(image))
    assert_refused(run(LAUNCHER, path), 126, "another architecture" + advice)


def test_script_is_judged_by_its_interpreter(tmp_path):
    good = executable(tmp_path / "good", "#! /bin/sh -e\ngrep -q libcling /proc/$$/maps; echo $1")
    assert run(LAUNCHER, "good", "yes", PATH=f"{tmp_path}:/usr/bin:/bin").stdout == "yes\n"
    inner = executable(tmp_path / "inner", f"#!{shutil.copy(program('static'), tmp_path)}\n")
    for text, status, reason in [
        (f"#!{inner}\n", 126, "statically linked"),
        ("#!/no/such/shell\n", 127, "/no/such/shell"),
        ("#!/bin/sh\r\necho\r\n", 126, "carriage return"),
        ("#!\n", 126, "empty"),
        ("echo\n", 126, "#!"),
        (f"#!{good}\n", 126, "too many levels"),
    ]:
        assert_refused(run(LAUNCHER, executable(good, text)), status, reason)


def test_search_passes_over_what_cannot_be_executed(tmp_path):
    executable(tmp_path / "echo", "#!/bin/false\n", 0o644)
    assert run(LAUNCHER, "echo", "real", PATH=f"{tmp_path}:/usr/bin:/bin").stdout == "real\n"


def test_damaged_headers_are_refused_without_a_crash(tmp_path):
    generator = random.Random(1)
    original = program("static").read_bytes()[:8192]
    for _ in range(100):
        image = bytearray(original)
        for _ in range(12):
            image[generator.randrange(4, 700)] = generator.choice([0, 3, 4, 127, 255])
        path = executable(tmp_path / "program", bytes(image))
        assert_refused(run(LAUNCHER, path), 126, str(path))


@pytest.mark.parametrize(
    ("name", "warns"), [("own_malloc", True), ("fixed_address", False), ("embedded", False)]
)
def test_warns_only_of_a_foreign_malloc_in_the_executable(name, warns):
    result = run(LAUNCHER, program(name))
    assert (result.returncode, result.stdout) == (0, "ready\n")
    assert ("has its own malloc" in result.stderr) == warns


@pytest.mark.parametrize("folder", ["moved", "with space", "with\ttab"])
def test_install_may_move_and_be_linked_to(install, tmp_path, folder):
    launcher, library = install(folder)
    (tmp_path / "link").symlink_to(launcher)
    assert str(library) in run(tmp_path / "link", "cat", "/proc/self/maps").stdout
    assert check(launcher, program("plain")).returncode == 0


@pytest.mark.parametrize(
    "start",
    [
        "{folder}/prefix/bin/cling-run",
        "cd {folder}/prefix && bin/cling-run",
        "cd {folder} && ./links/run",
        "PATH={folder}/links:$PATH run",
        "cd {folder} && PATH=links:$PATH run",
        "exec -a another {folder}/links/run",
        "/lib64/ld-linux-x86-64.so.2 {folder}/links/run",
    ],
)
@pytest.mark.parametrize("proc", [[], WITHOUT_PROC], ids=["with proc", "without"])
def test_finds_its_library_however_it_is_started(install, tmp_path, start, proc):
    _, library = install("prefix")
    (tmp_path / "links").mkdir()
    (tmp_path / "links/run").symlink_to("../prefix/bin/cling-run")
    result = run(*proc, "bash", "-c", start.format(folder=tmp_path) + " printenv LD_PRELOAD")
    assert (result.stdout, result.stderr) == (f"{library}\n", "")


def test_launcher_as_an_interpreter_does_not_take_the_script_for_itself(install, tmp_path):
    launcher, library = install("prefix")
    install("decoy")
    script = executable(tmp_path / "decoy/bin/script", f"#!{launcher} sh\necho $LD_PRELOAD")
    assert run(*WITHOUT_PROC, script).stdout == f"{library}\n"


def test_refuses_a_library_that_the_loader_would_skip(install):
    assert_refused(run(install("a:b")[0], "echo"), 125, "':'")
    launcher, library = install("prefix")
    for content in (LIBRARY.read_bytes()[:5000], b"text", program("plain").read_bytes()):
        library.write_bytes(content)
        assert_refused(run(launcher, "echo"), 125, "damaged")
    library.unlink()
    assert_refused(run(launcher, "echo"), 125, f"{library}: No such file")
