"""A profile in pprof's format: the messages of its profile.proto, compressed with gzip."""

from __future__ import annotations

import gzip
from collections.abc import Hashable, Iterable
from typing import Generic, TypeVar

from .profile import Frame, Module, Pool, Profile
from .sites import calls_at, prepare, title_of
from .symbolizer import Symbolizer
from .text import printable, summary

# In the order of Go's own heap profiles.
SAMPLE_TYPES = (
    ("alloc_objects", "count", "allocations"),
    ("alloc_space", "bytes", "allocated_bytes"),
    ("inuse_objects", "count", "live_objects"),
    ("inuse_space", "bytes", "live_bytes"),
)
LARGEST_NUMBER = (1 << 63) - 1
# A profile has offsets, so each module gets a made-up range of addresses.
MODULE_SPAN = 1 << 40

Key = TypeVar("Key", bound=Hashable)


def _varint(value: int) -> bytes:
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])


def _message(fields: Iterable[tuple[int, int | bytes]]) -> bytes:
    """Each field is its number and its value."""
    return b"".join(
        _varint(number << 3 | 2) + _varint(len(value)) + value
        if isinstance(value, bytes)
        else _varint(number << 3) + _varint(min(value, LARGEST_NUMBER))
        for number, value in fields
    )


class _Numbers(Generic[Key]):
    """Numbers its keys as they first appear."""

    def __init__(self, first: int = 1) -> None:
        self._first = first
        self.of: dict[Key, int] = {}

    def __call__(self, key: Key) -> int:
        return self.of.setdefault(key, self._first + len(self.of))


class _Writer:
    def __init__(self, symbolizer: Symbolizer) -> None:
        self._symbolizer = symbolizer
        self.string = _Numbers[str](first=0)
        self.string("")
        self.mapping = _Numbers[Module]()
        self.function = _Numbers[tuple[str, str]]()
        # A pool without frames has its name in their place.
        self.location: _Numbers[Frame | str] = _Numbers()

    def sample(self, pool: Pool, figures: list[str]) -> bytes:
        stack: Iterable[Frame | str] = pool.frames or [title_of(pool)]
        labels = {"kind": pool.kind, "name": pool.name}
        return _message(
            [(1, self.location(frame)) for frame in stack]
            + [(2, getattr(pool.usage, figure) or 0) for figure in figures]
            + [(3, self.pair(key, text)) for key, text in labels.items() if text]
        )

    def pair(self, first: str, second: str) -> bytes:
        return _message([(1, self.string(first)), (2, self.string(second))])

    def _line(self, function: str, file: str = "", line: int = 0) -> tuple[int, bytes]:
        return 4, _message([(1, self.function((function, file))), (2, line)])

    def location_message(self, frame: Frame | str, number: int) -> bytes:
        if isinstance(frame, str):
            return _message([(1, number), self._line(frame)])
        mapping = self.mapping(frame.module) if frame.module else 0
        lines = [
            self._line(call.source.function or call.address, call.source.file, call.source.line)
            for call in reversed(calls_at(frame, self._symbolizer))
        ]
        address = mapping * MODULE_SPAN + frame.offset
        return _message([(1, number), (2, mapping), (3, address), *lines])

    def mapping_message(self, module: Module, number: int) -> bytes:
        start, limit = number * MODULE_SPAN, (number + 1) * MODULE_SPAN
        path, build_id = self.string(module.path), self.string(module.build_id or "")
        # It has functions, files, lines and inlined calls, so pprof looks for no binary.
        flags = [(field, 1) for field in (7, 8, 9, 10)]
        return _message([(1, number), (2, start), (3, limit), (5, path), (6, build_id), *flags])

    def function_message(self, function: tuple[str, str], number: int) -> bytes:
        name, file = map(self.string, function)
        return _message([(1, number), (2, name), (3, name), (4, file)])


def render_pprof(profile: Profile, symbolizer: Symbolizer) -> bytes:
    types = [kind for kind in SAMPLE_TYPES if getattr(profile.totals, kind[2]) is not None]
    figures = [figure for _, _, figure in types]
    pools = [pool for pool in profile.pools if any(getattr(pool.usage, name) for name in figures)]
    prepare(pools, symbolizer)

    out = _Writer(symbolizer)
    # pprof takes the first mapping for the program.
    out.mapping(profile.program_module)
    # In this order, since each kind of message adds to the tables after it.
    fields: list[tuple[int, int | bytes]] = [(1, out.pair(name, unit)) for name, unit, _ in types]
    fields += [(2, out.sample(pool, figures)) for pool in pools]
    fields += [(4, out.location_message(*entry)) for entry in out.location.of.items()]
    fields += [(3, out.mapping_message(*entry)) for entry in out.mapping.of.items()]
    fields += [(5, out.function_message(*entry)) for entry in out.function.of.items()]
    fields += [
        (9, (profile.time or 0) * 10**9),
        (11, out.pair("space", "bytes")),  # The period: every byte is counted.
        (12, 1),
        (13, out.string(summary(profile))),  # A comment.
        (14, out.string("inuse_space")),  # The default sample type.
    ]
    fields += [(6, printable(text).encode()) for text in out.string.of]
    return gzip.compress(_message(fields), mtime=0)
