"""Runs shop.c under Cling, and cling-report on what that leaves."""

import json
import os
import shutil
import subprocess
from pathlib import Path

BUILD = Path(os.environ["CLING_BUILD"]).resolve()
SOURCE = Path(__file__).with_name("shop.c")


def line_of(comment):
    lines = SOURCE.read_text().splitlines()
    (number,) = (n for n, line in enumerate(lines, 1) if line.endswith(f"// {comment}"))
    return f"shop.c:{number}"


def run(tool, *words, text=True, **arguments):
    command = [BUILD / "bin" / tool, *words]
    return subprocess.run(command, capture_output=True, text=text, check=False, **arguments)


def report(*words, **arguments):
    return run("cling-report", *words, **arguments)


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
