"""Read and check a profile. docs/profiling.md specifies the format."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from . import ReportError

FORMAT = "cling-profile"
VERSION = 1
LARGEST_FILE = 1 << 30
COUNT_LIMIT = 1 << 64

T = TypeVar("T")


@dataclass(frozen=True)
class Module:
    path: str
    build_id: str | None  # Empty if the module had none; None if the input does not say.


@dataclass(frozen=True)
class Frame:
    module: Module | None  # None for code outside every module, such as a JIT compiler's.
    offset: int


@dataclass(frozen=True)
class Usage:
    allocations: int
    allocated_bytes: int
    live_objects: int
    live_bytes: int
    peak_bytes: int


@dataclass(frozen=True)
class Pool:
    id: int
    kind: str
    name: str
    frames: tuple[Frame, ...]  # The allocator's caller first, the site last.
    sizes: tuple[int, ...]
    more_sizes: bool
    min_size: int
    max_size: int
    usage: Usage


@dataclass(frozen=True)
class Profile:
    program: str
    pid: int
    mode: str
    environment: tuple[str, ...]  # Only the settings that turn a program's own allocator off.
    totals: Usage
    pools: tuple[Pool, ...]


@dataclass(frozen=True)
class _Node:
    """A JSON value that knows where it is, so that an error can say so."""

    value: object
    where: str

    def read(self, kind: type[T], description: str) -> T:
        # Not isinstance: to Python, true is an int.
        if type(self.value) is not kind:
            raise ValueError(f"{self.where} is not {description}")
        return self.value

    def __getitem__(self, name: str) -> _Node:
        members: dict[str, Any] = self.read(dict, "an object")
        where = f"{self.where}.{name}".lstrip(".")
        if name not in members:
            raise ValueError(f"{where} is missing")
        return _Node(members[name], where)

    def elements(self) -> list[_Node]:
        values: list[Any] = self.read(list, "an array")
        return [_Node(value, f"{self.where}[{index}]") for index, value in enumerate(values)]

    def text(self) -> str:
        return self.read(str, "a string")

    def flag(self) -> bool:
        return self.read(bool, "true or false")

    def count(self, limit: int = COUNT_LIMIT) -> int:
        value = self.read(int, "a whole number")
        if not 0 <= value < limit:
            raise ValueError(f"{self.where} is {value}, which is out of range")
        return value


def _usage(node: _Node) -> Usage:
    return Usage(
        allocations=node["allocations"].count(),
        allocated_bytes=node["allocated_bytes"].count(),
        live_objects=node["live_objects"].count(),
        live_bytes=node["live_bytes"].count(),
        peak_bytes=node["peak_bytes"].count(),
    )


def _frame(node: _Node, modules: list[Module]) -> Frame:
    index = node["module"]
    module = None if index.value is None else modules[index.count(len(modules))]
    return Frame(module, node["offset"].count())


def _pool(node: _Node, modules: list[Module]) -> Pool:
    return Pool(
        id=node["id"].count(),
        kind=node["kind"].text(),
        name=node["name"].text(),
        frames=tuple(_frame(frame, modules) for frame in node["frames"].elements()),
        sizes=tuple(size.count() for size in node["sizes"].elements()),
        more_sizes=node["more_sizes"].flag(),
        min_size=node["min_size"].count(),
        max_size=node["max_size"].count(),
        usage=_usage(node),
    )


def _profile(root: _Node) -> Profile:
    modules = [
        Module(module["path"].text(), module["build_id"].text())
        for module in root["modules"].elements()
    ]
    return Profile(
        program=root["program"].text(),
        pid=root["pid"].count(),
        mode=root["mode"].text(),
        environment=tuple(setting.text() for setting in root["environment"].elements()),
        totals=_usage(root["totals"]),
        pools=tuple(_pool(pool, modules) for pool in root["pools"].elements()),
    )


def _read_json(path: Path) -> object:
    too_large = ReportError(f"{path} is larger than 1 GiB, the limit for a profile")
    if path.stat().st_size > LARGEST_FILE:
        raise too_large
    with path.open("rb") as file:
        # A pipe has no size to check beforehand.
        data = file.read(LARGEST_FILE + 1)
    if len(data) > LARGEST_FILE:
        raise too_large
    if not data.strip():
        raise ReportError(f"{path} is empty, so it is not a Cling profile")
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        is_ours = FORMAT.encode() in data[:64]
        problem = "is truncated or damaged" if is_ours else "is not a Cling profile: it is not JSON"
        raise ReportError(f"{path} {problem} ({error})") from error


def load_profile(path: Path) -> Profile:
    document = _read_json(path)
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ReportError(f'{path} is not a Cling profile: it lacks "format": "{FORMAT}"')
    root = _Node(document, "")
    try:
        if (version := root["version"].count()) != VERSION:
            raise ReportError(
                f"{path} has format version {version}, and this tool reads version {VERSION}; "
                "use the cling-report that came with the library"
            )
        return _profile(root)
    except ValueError as error:
        raise ReportError(f"{path} is damaged: {error}") from error
