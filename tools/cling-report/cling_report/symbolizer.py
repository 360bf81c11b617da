"""Find functions, files and lines with LLVM's tools, only in the very binary that ran."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from . import ReportError
from .profile import Frame, Module


@dataclass(frozen=True)
class Source:
    function: str  # Empty if unknown.
    file: str  # Empty without debug information.
    line: int

    @property
    def position(self) -> str:
        return f"{self.file}:{self.line}" if self.file and self.line else self.file


@cache
def _llvm_tool(name: str) -> str:
    # Debian's llvm-N packages put only NAME-N on the path.
    versions = sorted(
        (path for folder in os.get_exec_path() for path in Path(folder).glob(f"{name}-[0-9]*")),
        key=lambda path: path.name,
    )
    tool = versions[-1] if versions else shutil.which(name)
    if tool is None:
        raise ReportError(f"{name} is not on PATH; it comes with the llvm package")
    return str(tool)


def _run(tool: str, *arguments: str, lines: Iterable[str] = ()) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [_llvm_tool(tool), *arguments],
        input="".join(f"{line}\n" for line in lines),
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )


def _look_up(binary: Path, offsets: Iterable[int]) -> list[list[Source]]:
    if binary.name.endswith(")"):
        # LLVM would take "app (1)" for a member of the archive "app ".
        with tempfile.TemporaryDirectory() as folder:
            link = Path(folder, "binary")
            link.symlink_to(binary)
            return _look_up(link, offsets)
    queries = [hex(offset) for offset in offsets]
    result = _run("llvm-symbolizer", "--output-style=JSON", f"--obj={binary}", lines=queries)
    answers = [json.loads(line) for line in result.stdout.split("\n") if line]
    if len(answers) != len(queries):
        raise ReportError(f"llvm-symbolizer failed on {binary}: {result.stderr.strip()}")
    return [
        [
            Source(entry["FunctionName"], entry["FileName"], entry["Line"])
            for entry in answer.get("Symbol", [])
            if entry["FunctionName"] or entry["Line"]
        ]
        for answer in answers
    ]


def _mismatch(module: Module, binary: Path) -> str | None:
    """Why this file cannot stand for the module that ran."""
    if not os.path.isfile(binary):  # noqa: PTH113 (Path.is_file raises for some odd paths.)
        return "is missing"
    notes = _run("llvm-readelf", "--notes", str(binary))
    if notes.returncode != 0:
        return "cannot be read as an ELF file"
    if module.build_id == "":
        return "has no build ID to tell its builds apart (link it with -Wl,--build-id)"
    found = re.search(r"Build ID: (\w+)", notes.stdout)
    build_id = found[1] if found else "none"
    if module.build_id is not None and build_id != module.build_id.lower():
        return f"was rebuilt: its build ID is {build_id}, not {module.build_id}"
    return None


class Symbolizer:
    def __init__(self, search_folders: list[Path]) -> None:
        self._search_folders = search_folders
        self._binaries: dict[Module, Path | None] = {}
        self._sources: dict[Frame, list[Source]] = {}
        self.problems: dict[Module, str] = {}

    def prepare(self, frames: Iterable[Frame]) -> None:
        """Look up many frames at once, which reads each binary only once."""
        by_module = defaultdict(list)
        for frame in dict.fromkeys(frames):
            if frame.module and frame not in self._sources:
                by_module[frame.module].append(frame)
        for module, wanted in by_module.items():
            if module not in self._binaries:
                self._binaries[module] = self._find_binary(module)
            if binary := self._binaries[module]:
                answers = _look_up(binary, (frame.offset for frame in wanted))
                self._sources.update(zip(wanted, answers))

    def sources(self, frame: Frame) -> list[Source]:
        """The frame's function, after those that were inlined into it; nothing if unknown."""
        self.prepare([frame])
        return self._sources.get(frame, [])

    def warnings(self) -> list[str]:
        return [
            f"{module.path} {problem}; its frames have no lines"
            for module, problem in self.problems.items()
        ]

    def _find_binary(self, module: Module) -> Path | None:
        recorded = Path(module.path)
        copies = [
            folder / tail
            for folder in self._search_folders
            for tail in (module.path.lstrip("/"), recorded.name)
        ]
        problem = "is missing"
        for binary in map(Path.absolute, [*copies, recorded]):
            mismatch = _mismatch(module, binary)
            if mismatch is None:
                return binary
            if problem == "is missing":
                problem = mismatch
        self.problems[module] = problem
        return None
