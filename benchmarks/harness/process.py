"""Running one program to its end."""

import json
import subprocess
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

from .allocators import ENVIRONMENT, Allocator
from .errors import BenchmarkError
from .model import Run, Settings

Command = Sequence[str | Path]


def output_of(command: Command, cwd: Path | None = None, stdin: IO[bytes] | None = None) -> bytes:
    result = subprocess.run(
        command,
        env=ENVIRONMENT,
        cwd=cwd,
        stdin=stdin or subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    if result.returncode != 0:
        words = " ".join(map(str, command))
        said = result.stderr.decode(errors="replace")
        raise BenchmarkError(f"`{words}` exited with {result.returncode}\n{said}")
    return result.stdout


def assignments(variables: Mapping[str, str]) -> list[str]:
    return [f"{name}={value}" for name, value in variables.items()]


def measure(
    settings: Settings,
    allocator: Allocator,
    command: Command,
    variables: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    traces: bool = False,
    huge_pages: bool = True,
) -> Run:
    report = settings.scratch / f"measure-{threading.get_ident()}.json"
    own = allocator.variables if huge_pages else allocator.small_page_variables
    setup = assignments({**own, **(variables or {})})
    pages = [] if huge_pages else ["--no-huge-pages"]

    def run(*flags: str) -> Run:
        launcher: Command = [settings.program("measure"), *pages, *flags, report, *setup]
        output = output_of([*launcher, *allocator.launcher, *command], cwd)
        metrics = json.loads(report.read_text())
        return Run(metrics, output, metrics.pop("timeline", []))

    timed = run("--trace") if traces else run()
    if settings.pss:
        # Reading PSS walks the page tables and slows the program, so it gets a run of its own.
        timed.metrics["pss"] = run("--pss").metrics["pss"]
    return timed
