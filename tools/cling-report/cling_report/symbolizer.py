"""Find functions, files and lines with LLVM's tools, only in the very binary that ran."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypeVar

from . import ReportError
from .profile import Frame, Module

DEBUG_FOLDER = "usr/lib/debug"
# Each may hold a large binary's debug information in memory.
MODULES_AT_ONCE = 4

T = TypeVar("T")


class MissingToolError(ReportError):
    pass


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
        raise MissingToolError(f"{name} is not on PATH; it comes with the llvm package")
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


def _look_up(binary: Path, offsets: Iterable[int], roots: list[Path]) -> list[list[Source]]:
    if binary.name.endswith(")"):
        # LLVM would take "app (1)" for a member of the archive "app ".
        with tempfile.TemporaryDirectory() as folder:
            link = Path(folder, "binary")
            link.symlink_to(binary)
            return _look_up(link, offsets, roots)
    queries = [hex(offset) for offset in offsets]
    flags = [f"--debug-file-directory={root / DEBUG_FOLDER}" for root in roots]
    result = _run(
        "llvm-symbolizer", "--output-style=JSON", f"--obj={binary}", *flags, lines=queries
    )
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
    def __init__(self, search_folders: list[Path], needs_llvm: bool = True) -> None:
        self._search_folders = search_folders
        self._needs_llvm = needs_llvm
        self._missing_tool: str | None = None
        self._binaries: dict[Module, Path | None] = {}
        self._sources: dict[Frame, list[Source]] = {}
        self.problems: dict[Module, str] = {}

    def prepare(self, frames: Iterable[Frame]) -> None:
        """Look up many frames at once, which reads each binary only once."""
        by_module = defaultdict(list)
        for frame in dict.fromkeys(frames):
            if frame.module and frame not in self._sources:
                by_module[frame.module].append(frame)
        with ThreadPoolExecutor(MODULES_AT_ONCE) as threads:
            answers = threads.map(self._look_up, by_module, by_module.values())
            for wanted, sources in zip(by_module.values(), answers):
                self._sources.update(zip(wanted, sources))

    def sources(self, frame: Frame) -> list[Source]:
        """The frame's function, after those that were inlined into it; nothing if unknown."""
        if frame.module and frame not in self._sources:
            self.prepare([frame])
        return self._sources.get(frame, [])

    def binary(self, module: Module) -> Path | None:
        """The file that the module was loaded from, or a copy of it."""
        if module not in self._binaries:
            self._binaries[module] = self._unless_tool_is_missing(lambda: self._find(module))
        return self._binaries[module]

    def warnings(self) -> list[str]:
        warnings = {
            f"{module.path} {problem}; its frames have no lines"
            for module, problem in self.problems.items()
        }
        return [self._missing_tool] if self._missing_tool else sorted(warnings)

    def _unless_tool_is_missing(self, work: Callable[[], T]) -> T | None:
        try:
            return work()
        except MissingToolError as error:
            if self._needs_llvm:
                raise
            self._missing_tool = f"no binary is read, since {error}"
            return None

    def _roots(self, module: Module) -> list[Path]:
        own = [Path(module.root)] if module.root else []
        return [root.absolute() for root in (*self._search_folders, *own, Path("/"))]

    def _look_up(self, module: Module, frames: list[Frame]) -> list[list[Source]]:
        offsets, roots = [frame.offset for frame in frames], self._roots(module)
        binary = self.binary(module)
        found = binary and self._unless_tool_is_missing(lambda: _look_up(binary, offsets, roots))
        return found or [[] for _ in frames]

    def _find(self, module: Module) -> Path | None:
        tail = module.path.lstrip("/")
        copies = [folder / end for folder in self._search_folders for end in (tail, module.name)]
        if module.root:
            copies.append(Path(module.root, tail))
        if module.file:
            copies.append(Path(module.file))
        problem = "is missing"
        for binary in map(Path.absolute, [*copies, Path(module.path)]):
            mismatch = _mismatch(module, binary)
            if mismatch is None:
                return binary
            if problem == "is missing":
                problem = mismatch
        self.problems[module] = problem
        return None
