"""Read and check a profile. docs/capture.md specifies the format."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from . import ReportError

FORMAT = "cling-profile"
VERSION = 1
LARGEST_FILE = 1 << 30
COUNT_LIMIT = 1 << 64
TIME_LIMIT = 1 << 33  # pprof counts nanoseconds in 63 bits.
MOST_SLOT_SIZES = 16

T = TypeVar("T")


@dataclass(frozen=True)
class Module:
    path: str
    build_id: str | None  # Empty if the module had none; None if the input does not say.
    root: str | None = None  # The folder that `path` starts from, for a process in a container.
    file: str | None = None  # Where /proc still has a binary that was deleted.

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


@dataclass(frozen=True)
class Frame:
    module: Module | None  # None for code outside every module, such as a JIT compiler's.
    offset: int


@dataclass(frozen=True)
class Live:
    objects: int = 0
    bytes: int = 0

    def __add__(self, other: Live) -> Live:
        return Live(self.objects + other.objects, self.bytes + other.bytes)

    def __sub__(self, other: Live) -> Live:
        return Live(self.objects - other.objects, self.bytes - other.bytes)


@dataclass(frozen=True)
class Usage:
    live_objects: int
    live_bytes: int
    # Only a process that counts its calls knows these.
    allocations: int | None
    allocated_bytes: int | None
    peak_bytes: int | None

    @property
    def live(self) -> Live:
        return Live(self.live_objects, self.live_bytes)


@dataclass(frozen=True)
class Sizes:
    listed: tuple[int, ...]
    has_more: bool
    smallest: int
    largest: int
    are_slots: bool  # A capture sees the slots, and not the sizes that were requested.


@dataclass(frozen=True)
class Pool:
    id: int
    kind: str
    name: str
    frames: tuple[Frame, ...]  # The allocator's caller first, the site last.
    sizes: Sizes | None
    usage: Usage
    one_time: Live  # The part of its live objects at addresses that are never reused.

    @property
    def resolved(self) -> Live:
        """The live objects whose addresses no other site can get."""
        if self.kind in ("overflow", "everything"):
            return Live()
        return self.one_time if self.kind == "unresolved" else self.usage.live


@dataclass(frozen=True)
class Health:
    """None stands for what the profile does not say."""

    scans: int | None
    failed_scans: int | None
    consecutive_failed_scans: int | None
    scan_failure: str | None
    guard_regions: bool | None
    guards_missed: int | None
    unchecked_objects: int | None
    instrumented_modules: int | None
    is_process_malloc: bool | None
    sealed: bool | None


@dataclass(frozen=True)
class Profile:
    program: str
    pid: int
    mode: str
    source: str | None
    time: int | None
    # Only the variables that turn a program's own allocator off. None if they are not known.
    environment: dict[str, str] | None
    options: dict[str, str]
    memory: dict[str, int]
    health: Health
    totals: Usage
    pools: tuple[Pool, ...]
    modules: tuple[Module, ...]

    @property
    def is_counted(self) -> bool:
        return self.totals.allocations is not None

    @property
    def program_module(self) -> Module:
        listed = (module for module in self.modules if module.path == self.program)
        return next(listed, Module(self.program, None))

    def has_mode(self, *names: str) -> bool:
        return any(part in names for part in self.mode.split("+"))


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

    def optional(self, name: str, read: Callable[[_Node], T]) -> T | None:
        members: dict[str, Any] = self.read(dict, "an object")
        return None if members.get(name) is None else read(self[name])

    def table(self, read: Callable[[_Node], T]) -> dict[str, T]:
        members: dict[str, Any] = self.read(dict, "an object")
        return {name: read(self[name]) for name, value in members.items() if value is not None}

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
        live_objects=node["live_objects"].count(),
        live_bytes=node["live_bytes"].count(),
        allocations=node.optional("allocations", _Node.count),
        allocated_bytes=node.optional("allocated_bytes", _Node.count),
        peak_bytes=node.optional("peak_bytes", _Node.count),
    )


def _counts(node: _Node) -> tuple[int, ...]:
    return tuple(element.count() for element in node.elements())


def _sizes(pool: _Node) -> Sizes | None:
    if requested := pool.optional("sizes", _counts):
        smallest, largest = pool["min_size"].count(), pool["max_size"].count()
        return Sizes(requested, pool["more_sizes"].flag(), smallest, largest, are_slots=False)
    if slots := pool.optional("slot_sizes", _counts):
        return Sizes(slots, len(slots) >= MOST_SLOT_SIZES, min(slots), max(slots), are_slots=True)
    return None


def _frame(node: _Node, modules: tuple[Module, ...]) -> Frame:
    index = node["module"]
    module = None if index.value is None else modules[index.count(len(modules))]
    return Frame(module, node["offset"].count())


def _pool(node: _Node, modules: tuple[Module, ...]) -> Pool:
    return Pool(
        id=node["id"].count(),
        kind=node["kind"].text(),
        name=node["name"].text(),
        frames=tuple(_frame(frame, modules) for frame in node["frames"].elements()),
        sizes=_sizes(node),
        usage=_usage(node),
        one_time=Live(
            node.optional("one_time_objects", _Node.count) or 0,
            node.optional("one_time_bytes", _Node.count) or 0,
        ),
    )


def _module(node: _Node) -> Module:
    root, file = node.optional("root", _Node.text), node.optional("file", _Node.text)
    return Module(node["path"].text(), node["build_id"].text(), root, file)


def _environment(node: _Node) -> dict[str, str]:
    return dict(setting.text().partition("=")[::2] for setting in node.elements())


def _health(node: _Node) -> Health:
    return Health(
        scans=node.optional("scans", _Node.count),
        failed_scans=node.optional("failed_scans", _Node.count),
        consecutive_failed_scans=node.optional("consecutive_failed_scans", _Node.count),
        scan_failure=node.optional("scan_failure", _Node.text),
        guard_regions=node.optional("guard_regions", _Node.flag),
        guards_missed=node.optional("guards_missed", _Node.count),
        unchecked_objects=node.optional("unchecked_objects", _Node.count),
        instrumented_modules=node.optional("instrumented_modules", _Node.count),
        is_process_malloc=node.optional("is_process_malloc", _Node.flag),
        sealed=node.optional("sealed", _Node.flag),
    )


def _profile(root: _Node) -> Profile:
    modules = tuple(map(_module, root["modules"].elements()))
    return Profile(
        program=root["program"].text(),
        pid=root["pid"].count(),
        mode=root["mode"].text(),
        source=root.optional("source", _Node.text),
        time=root.optional("time", lambda node: node.count(TIME_LIMIT)),
        environment=root.optional("environment", _environment),
        options=root.optional("options", lambda node: node.table(_Node.text)) or {},
        memory=root.optional("memory", lambda node: node.table(_Node.count)) or {},
        health=root.optional("health", _health) or _health(_Node({}, "health")),
        totals=_usage(root["totals"]),
        pools=tuple(_pool(pool, modules) for pool in root["pools"].elements()),
        modules=modules,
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


def parse_profile(document: object, origin: str) -> Profile:
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ReportError(f'{origin} is not a Cling profile: it lacks "format": "{FORMAT}"')
    root = _Node(document, "")
    try:
        if (version := root["version"].count()) != VERSION:
            raise ReportError(
                f"{origin} has format version {version}, and this tool reads version {VERSION}; "
                "use the cling-report that came with the library"
            )
        return _profile(root)
    except ValueError as error:
        raise ReportError(f"{origin} is damaged: {error}") from error


def load_profile(path: Path) -> Profile:
    return parse_profile(_read_json(path), str(path))
