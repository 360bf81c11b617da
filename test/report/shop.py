"""Runs shop.c and service.c under Cling, and cling-report on them."""

import contextlib
import json
import os
import shutil
import subprocess
from pathlib import Path

BUILD = Path(os.environ["CLING_BUILD"]).resolve()
SERVICE = BUILD / "test/report/report_service"
# Written by release 1.0, of shop.c.
RELEASED = Path(__file__).with_name("release-1.0.json")
HOSTILE = 'a "b" \\ \n\x1b[2J}{,é\udcff\\'


def line_of(comment, source="shop.c"):
    lines = Path(__file__).with_name(source).read_text().splitlines()
    (number,) = (n for n, line in enumerate(lines, 1) if line.endswith(f"// {comment}"))
    return f"{source}:{number}"


def run(tool, *words, text=True, **arguments):
    command = [BUILD / "bin" / tool, *words]
    return subprocess.run(command, capture_output=True, text=text, check=False, **arguments)


def report(*words, **arguments):
    return run("cling-report", *words, **arguments)


def output(*words, **arguments):
    result = report(*words, **arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def audit(*words):
    """The status, and each finding's severity by its ID."""
    result = report("audit", "--json", *words)
    answer = json.loads(result.stdout)
    assert answer["status"] == result.returncode
    assert "error" not in answer
    found = {spot["id"]: spot["severity"] for spot in answer["weak_spots"]}
    assert len(found) == len(answer["weak_spots"])
    return result.returncode, found


class Service:
    """A program under Cling that echoes each letter once it has acted on it."""

    def __init__(self, process):
        self.process = process
        self.pid = ("--pid", str(process.pid))

    def do(self, letters):
        self.process.stdin.write(letters.encode())
        self.process.stdin.flush()
        assert self.process.stdout.read(len(letters)) == letters.encode()
        return self

    def capture(self, path):
        output("capture", *self.pid, "-o", path)
        return path


@contextlib.contextmanager
def service(letters, options="", command=(SERVICE,), **environment):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    environment = os.environ | {"CLING_OPTIONS": options} | environment
    with subprocess.Popen([BUILD / "bin/cling-run", *command], env=environment, **pipes) as process:
        try:
            yield Service(process).do(letters)
        finally:
            process.kill()


class Shop:
    def __init__(self, path, build="shop"):
        self.path = path
        self.profile = path.with_name("profile.json")
        self.install(build)
        self.record()

    def install(self, build):
        shutil.copy(BUILD / f"test/report/report_{build}", self.path)

    def record(self, *options):
        result = run("cling-run", "-o", f"profile={self.profile}", *options, self.path)
        assert (result.returncode, result.stderr) == (0, "")

    def crash(self):
        return run("cling-run", self.path, "crash", text=False).stderr

    def edit(self, change):
        document = json.loads(self.profile.read_bytes())
        change(document)
        self.profile.write_text(json.dumps(document))
