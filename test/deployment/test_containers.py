"""Takes the steps of the manual's Dockerfiles in a root, and starts the image as an engine does."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
import roots
from releases import GLIBC, MUSL, attempt, build_app, output_of, recipe, release, run

pytestmark = roots.needs_root


def build_image(root, dockerfile, context):
    """Gives the image's command and its variables."""
    parts, variables = {"ENTRYPOINT": [], "CMD": []}, {}
    for line in dockerfile.splitlines():
        step, _, rest = line.partition(" ")
        if step == "COPY":
            pattern, destination = rest.split()
            (source,) = context.glob(pattern)
            (root / destination).parent.mkdir(exist_ok=True)
            run("cp", "-a", source, root / destination)
        elif step == "RUN":
            root.run(rest)
        elif step == "ENV":
            variables |= dict(pair.split("=", 1) for pair in rest.split())
        else:
            parts[step] += json.loads(rest)
    return parts["ENTRYPOINT"] + parts["CMD"], variables


def assert_runs_as_process_1(root, command, variables, launcher):
    for proc in (True, False):
        for mode in ("pool", "hardened", "quarantine", "detect"):
            start = root.command(*command, proc=proc, **variables, CLING_OPTIONS=f"mode={mode}")
            output = output_of(attempt(*start, timeout=120))
            assert output.startswith(f"pid=1 mode={mode} apart=1")
            if mode == "quarantine":
                assert f"reclaimed={int(proc)}" in output

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(root.command(*command, "wait", **variables), **pipes) as engine:
        assert engine.stdout.readline().startswith(b"pid=1 ")
        pid = int(Path(f"/proc/{engine.pid}/task/{engine.pid}/children").read_text())
        run(launcher, "--check", pid)
        os.kill(pid, signal.SIGTERM)
        # The program's own handler exits with the signal's number.
        assert engine.wait(timeout=120) == signal.SIGTERM


@pytest.mark.parametrize(
    ("base", "words"),
    [
        ("debian", "COPY cling /opt"),
        ("debian", "LD_PRELOAD"),
        pytest.param("debian", "apt-get", marks=pytest.mark.slow),
        ("musl", "COPY cling /opt"),
        ("musl", "LD_PRELOAD"),
    ],
)
def test_recipe(debian, prefix_of, tmp_path, base, words):
    target = MUSL if base == "musl" else GLIBC
    root = roots.musl_only(tmp_path / "root") if base == "musl" else debian("trixie")
    build_app(target, root / "usr/bin/app")
    context = tmp_path / "context"
    shutil.copytree(prefix_of(target), context / "cling", symlinks=True)
    shutil.copy(release(GLIBC)[".deb"], context)
    command, variables = build_image(root, recipe("dockerfile", words), context)
    assert_runs_as_process_1(root, command, variables, prefix_of(GLIBC) / "bin/cling-run")


def test_static_program_in_an_empty_image(prefix_of, tmp_path):
    root = roots.empty(tmp_path / "root")
    build_app(MUSL, root / "usr/bin/app", "-static", prefix_of(MUSL) / "lib/libcling.a")
    assert_runs_as_process_1(root, ["app"], {}, prefix_of(GLIBC) / "bin/cling-run")
