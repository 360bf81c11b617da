"""The archives, away from where they were built."""

import json
import shlex
import subprocess
import tarfile

import pytest
from releases import (
    APP,
    ARM_TARGETS,
    GLIBC,
    MUSL,
    SOURCE,
    attempt,
    build_app,
    copy_source,
    release,
    run,
    toolchain,
)

EVERY_TARGET = [GLIBC, MUSL, *ARM_TARGETS]
PROTECTED = "mode=hardened apart=1"
HARDENED = {"CLING_OPTIONS": "mode=hardened"}


@pytest.mark.parametrize("target", EVERY_TARGET)
def test_archive_is_one_whole_prefix(target):
    archive = release(target)[".gz"]
    with tarfile.open(archive) as tar:
        members = tar.getmembers()
    top = archive.name.removesuffix(".tar.gz")
    assert {member.name.partition("/")[0] for member in members} == {top}
    assert {member.uid for member in members} == {0}
    wanted = """
        bin/cling-run bin/cling-report include/cling.h include/cling.hpp lib/libcling.a
        lib/libcling.so lib/libcling.so.1 lib/pkgconfig/cling-malloc.pc share/man/man1/cling-run.1
        lib/cmake/cling-malloc/cling-malloc-config.cmake share/doc/cling-malloc/copyright
        share/doc/cling-malloc/LICENSE.libunwind share/doc/cling-malloc/LICENSE.libcxx
        libexec/cling-malloc/cling-capture"""
    assert set(wanted.split()) <= {member.name.partition("/")[2] for member in members}


@pytest.mark.parametrize(
    ("target", "compiler"),
    [
        (GLIBC, "gcc -fuse-ld=bfd"),
        (GLIBC, "gcc -fuse-ld=gold"),
        (GLIBC, "gcc -static"),
        (GLIBC, "clang-19 -fuse-ld=lld"),
        (GLIBC, "clang-19 -fuse-ld=lld -static-pie"),
        (GLIBC, "{toolchain}/cc"),
        (MUSL, "musl-gcc"),
        (MUSL, "musl-gcc -static"),
        (MUSL, "{toolchain}/cc -static-pie"),
        (ARM_TARGETS[0], "aarch64-linux-gnu-gcc -static"),
        (ARM_TARGETS[0], "{toolchain}/cc"),
        (ARM_TARGETS[1], "{toolchain}/cc -static"),
    ],
)
def test_static_library_links_with_the_users_tools(prefix_of, tmp_path, target, compiler):
    query = ["pkg-config", "--static", "--cflags", "--libs", "cling-malloc"]
    flags = run(*query, PKG_CONFIG_PATH=prefix_of(target) / "lib/pkgconfig")
    if "-static" not in compiler:
        flags = flags.replace("-lcling", "-l:libcling.a")
    command = shlex.split(compiler.format(toolchain=toolchain(target)))
    run(*command, "-O2", APP, *shlex.split(flags), "-Wl,--fatal-warnings", "-o", tmp_path / "app")
    assert PROTECTED in run(toolchain(target) / "run", tmp_path / "app", **HARDENED)


@pytest.mark.parametrize("target", EVERY_TARGET)
def test_find_package(prefix_of, tmp_path, target):
    settings = [f"--toolchain={toolchain(target)}/toolchain.cmake", "-DLANGUAGE=C"]
    settings += [f"-DCMAKE_PREFIX_PATH={prefix_of(target)}", "-DSOURCES=header.c"]
    run("cmake", "-GNinja", "-S", SOURCE / "test/packaging/consumer", "-B", tmp_path, *settings)
    run("cmake", "--build", tmp_path)
    for library in ("cling", "cling_static"):
        assert run(toolchain(target) / "run", tmp_path / f"header_{library}") == "pool\n"


@pytest.fixture(params=["glibc", "glibc static", "musl", "musl static"])
def launch(request, prefix_of, tmp_path):
    """The archive's folder of programs, and a program of that kind."""
    target = MUSL if "musl" in request.param else GLIBC
    prefix, app = prefix_of(target), tmp_path / "app"
    if "static" in request.param:
        compiler = "musl-gcc" if target == MUSL else "gcc"
        flags = ["-O2", "-g", "-static", "-Wl,--build-id"]
        run(compiler, *flags, APP, prefix / "lib/libcling.a", "-o", app)
    else:
        build_app(target, app)
    return prefix / "bin", app


def test_launcher_starts_and_checks(launch, prefix_of):
    tools, app = launch
    command = [tools / "cling-run", "--mode", "hardened", app, "wait"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as it:
        assert PROTECTED in it.stdout.readline()
        # A host's launcher serves for its containers too.
        for target in (GLIBC, MUSL):
            answer = run(prefix_of(target) / "bin/cling-run", "--check", it.pid)
            assert answer.endswith("malloc is Cling's, mode hardened\n")
            reader = prefix_of(target) / "libexec/cling-malloc/cling-capture"
            profile = json.loads(run(reader, "--pid", it.pid))
            assert profile["options"]["mode"] == "hardened"
            assert any(pool["live_objects"] and pool["frames"] for pool in profile["pools"])
    assert it.returncode == 0


def assert_report_tool_gives_lines(tools, start, folder):
    run(*start, CLING_OPTIONS=f"profile={folder}/profile")
    assert "app.c:" in run(tools / "cling-report", "table", folder / "profile")
    (folder / "report").write_text(attempt(*start, "fault", **HARDENED).stderr)
    lines = run(tools / "cling-report", "symbolize", folder / "report").splitlines()
    assert any("free_twice" in line and "app.c:" in line for line in lines), lines


def test_report_tool_reads_each_kind_of_program(launch, tmp_path):
    tools, app = launch
    assert_report_tool_gives_lines(tools, [tools / "cling-run", app], tmp_path)


@pytest.mark.parametrize("target", ARM_TARGETS)
def test_report_tool_reads_an_arm_program(prefix_of, tmp_path, target):
    app = build_app(target, tmp_path / "app", "-mbranch-protection=standard")
    start = [toolchain(target) / "run", f"LD_PRELOAD={prefix_of(target)}/lib/libcling.so", app]
    assert_report_tool_gives_lines(prefix_of(target) / "bin", start, tmp_path)


@pytest.mark.parametrize("own", EVERY_TARGET)
def test_launcher_names_the_archive_for_another_platform(prefix_of, tmp_path, own):
    for other in set(EVERY_TARGET) - {own}:
        app = build_app(other, tmp_path / "app")
        result = attempt(toolchain(own) / "run", prefix_of(own) / "bin/cling-run", app)
        assert result.returncode == 126
        assert f"use {release(other)['.gz'].name}" in result.stderr


@pytest.mark.parametrize("name", ["with space", "with\ttab"])
def test_launcher_for_musl_works_from_a_path_with_white_space(prefix_of, tmp_path, name):
    run("cp", "-a", prefix_of(MUSL), tmp_path / name)
    app = build_app(MUSL, tmp_path / "app")
    assert PROTECTED in run(tmp_path / name / "bin/cling-run", app, **HARDENED)


@pytest.mark.slow
@pytest.mark.parametrize("target", ARM_TARGETS)
def test_launcher_starts_an_arm_program(prefix_of, tmp_path, target):
    """The kernel is told of the emulator only within a namespace, which needs Linux 6.7."""
    rule = rf":arm:M:18:\xb7\x00::{run('which', 'qemu-aarch64').strip()}:"
    script = 'mount -t binfmt_misc none "$0"; printf %s "$1" >"$0/register"; shift; exec "$@"'
    (tmp_path / "rules").mkdir()
    unshare = ["unshare", "--map-root-user", "--mount", "sh", "-ec", script, tmp_path / "rules"]
    command = [prefix_of(target) / "bin/cling-run", build_app(target, tmp_path / "app")]
    root = toolchain(target) if target.endswith("musl") else f"/usr/{target}"
    assert PROTECTED in run(*unshare, rule, *command, QEMU_LD_PREFIX=root, **HARDENED)


@pytest.mark.slow
def test_another_folder_gives_the_same_archive(tmp_path):
    ours = release(GLIBC)[".gz"]
    with tarfile.open(ours) as tar:
        time = int(tar.next().mtime)
    theirs = run(copy_source(tmp_path / "a clone") / "tools/release", SOURCE_DATE_EPOCH=time)
    run("cmp", ours, theirs.strip())
