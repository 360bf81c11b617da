"""A pool's site, as functions, files and lines."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from .names import shorten
from .profile import Frame, Pool
from .symbolizer import Source, Symbolizer

NO_SITE = {"everything": "(all sites)", "overflow": "(sites past the limit)"}


@dataclass(frozen=True)
class Call:
    """A frame has one for its own function, and one for each that was inlined there."""

    frame: Frame
    source: Source

    @property
    def address(self) -> str:
        module = self.frame.module
        return f"{module.name}+{self.frame.offset:#x}" if module else f"{self.frame.offset:#x}"

    @property
    def place(self) -> str:
        return self.source.position if self.source.line else f"({self.address})"

    def describe(self, full_names: bool) -> str:
        function = self.source.function
        return f"{function if full_names else shorten(function)} {self.place}".strip()


def prepare(pools: Iterable[Pool], symbolizer: Symbolizer) -> None:
    symbolizer.prepare(frame for pool in pools for frame in pool.frames)


def calls_at(frame: Frame, symbolizer: Symbolizer) -> list[Call]:
    """The outermost first."""
    sources = symbolizer.sources(frame) or [Source("", "", 0)]
    return [Call(frame, source) for source in reversed(sources)]


def calls_of(pool: Pool, symbolizer: Symbolizer) -> list[Call]:
    """The site, and then the wrappers that it calls."""
    return [call for frame in reversed(pool.frames) for call in calls_at(frame, symbolizer)]


def title_of(pool: Pool) -> str:
    """The pool's name, or words in place of one if it has no frames either."""
    return pool.name or ("" if pool.frames else NO_SITE.get(pool.kind, "(no site)"))


def describe_pool(pool: Pool, symbolizer: Symbolizer, full_names: bool = False) -> list[str]:
    """The pool's name and its site on one line, and then a line for each wrapper."""
    site, *wrappers = [call.describe(full_names) for call in calls_of(pool, symbolizer)] or [""]
    title = title_of(pool) if full_names else shorten(title_of(pool))
    # All sites of a type share its pool.
    joint = ", first from " if pool.kind == "named" else " in "
    return [joint.join(filter(None, (title, site))), *(f"  via {call}" for call in wrappers)]


def site_as_json(pool: Pool, symbolizer: Symbolizer) -> dict[str, Any]:
    return {
        "site": describe_pool(pool, symbolizer, full_names=True)[0],
        "kind": pool.kind,
        "name": pool.name,
        "frames": [
            {
                "function": call.source.function or None,
                "file": call.source.file or None,
                "line": call.source.line or None,
                "module": call.frame.module.path if call.frame.module else None,
                "offset": call.frame.offset,
            }
            for call in reversed(calls_of(pool, symbolizer))
        ],
    }
