"""The sites that grew between two profiles, of one process or of two runs of a program."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any

from .profile import Frame, Live, Pool, Profile
from .sites import describe_pool, prepare, site_as_json
from .symbolizer import Symbolizer
from .text import columns, format_bytes, identity, name_of_use, plural

HEADINGS = ("GROWTH", "OBJECTS", "LIVE")


@dataclass
class Site:
    pool: Pool  # One of its pools in the newer profile.
    old: Live = field(default_factory=Live)
    new: Live = field(default_factory=Live)

    @property
    def growth(self) -> Live:
        return self.new - self.old


def _frame_key(frame: Frame) -> Hashable:
    # Generated code has no address that lasts.
    return frame.module and (frame.module.build_id or frame.module.name, frame.offset)


def _site_key(pool: Pool) -> Hashable:
    """Not the ID, which depends on the order of events, nor the kind, which a call can change."""
    if pool.kind == "named":
        # Its frame is that of whichever call came first.
        return pool.name
    return (pool.name, tuple(map(_frame_key, pool.frames)) or pool.kind)


def grown_sites(old: Profile, new: Profile, order: str) -> list[Site]:
    sites: dict[Hashable, Site] = {}
    for pool in new.pools:
        sites.setdefault(_site_key(pool), Site(pool)).new += pool.usage.live
    for pool in old.pools:
        if same := sites.get(_site_key(pool)):
            same.old += pool.usage.live

    def rank(site: Site) -> tuple[int, int]:
        growth = site.growth
        return (
            (growth.bytes, growth.objects) if order == "bytes" else (growth.objects, growth.bytes)
        )

    return sorted((site for site in sites.values() if rank(site)[0] > 0), key=rank, reverse=True)


def diff_warnings(old: Profile, new: Profile) -> Iterator[str]:
    """Why a site may seem to have grown from nothing."""
    builds = {module.build_id for module in old.modules}
    names = {module.name for module in old.modules}
    used = {frame.module for pool in new.pools for frame in pool.frames}
    for module in new.modules:
        if module in used and module.name in names and module.build_id not in builds:
            yield f"{module.path} is another build in each profile, so all its sites count as new"
    sites = [profile.options.get("sites") for profile in (old, new)]
    if all(sites) and sites[0] != sites[1]:
        yield f"one profile has sites={sites[0]} and the other sites={sites[1]}, so few sites match"
    if old.time and new.time and old.time > new.time:
        yield "the first profile is the newer one, so these are the sites that shrank"


def _signed_bytes(count: int) -> str:
    return "+" * (count >= 0) + format_bytes(count)


def _heading(label: str, profile: Profile) -> str:
    totals = profile.totals
    live = f"{format_bytes(totals.live_bytes)} live in {plural(totals.live_objects, 'object')}"
    return f"{label}: {identity(profile)}: {live}"


def _memory_growth(old: Profile, new: Profile) -> dict[str, int]:
    return {use: size - old.memory[use] for use, size in new.memory.items() if use in old.memory}


def diff_lines(
    old: Profile,
    new: Profile,
    sites: list[Site],
    top: int | None,
    symbolizer: Symbolizer,
    full_names: bool,
) -> Iterator[str]:
    yield _heading("Old", old)
    yield _heading("New", new)
    seconds = (
        f" in {new.time - old.time:,} s" if old.time and new.time and old.time < new.time else ""
    )
    yield (
        f"Change{seconds}: {_signed_bytes(new.totals.live_bytes - old.totals.live_bytes)}, "
        f"{new.totals.live_objects - old.totals.live_objects:+,} objects"
    )
    memory = _memory_growth(old, new)
    if parts := [f"{name_of_use(use)} {_signed_bytes(n)}" for use, n in memory.items() if n]:
        yield f"Memory: {', '.join(parts)}"
    yield ""
    if not sites:
        yield "No site grew."
        return
    shown = sites[:top]
    prepare((site.pool for site in shown), symbolizer)
    rows = [
        (
            [
                _signed_bytes(site.growth.bytes),
                f"{site.growth.objects:+}",
                format_bytes(site.new.bytes),
            ],
            describe_pool(site.pool, symbolizer, full_names),
        )
        for site in shown
    ]
    yield from columns(HEADINGS, rows)
    if len(shown) < len(sites):
        yield f"... and {plural(len(sites) - len(shown), 'more site')}"


def _side_as_json(profile: Profile) -> dict[str, Any]:
    return {
        "program": profile.program,
        "pid": profile.pid,
        "mode": profile.mode,
        "time": profile.time,
        "live_objects": profile.totals.live_objects,
        "live_bytes": profile.totals.live_bytes,
        "memory": profile.memory or None,
    }


def diff_as_json(
    old: Profile, new: Profile, sites: list[Site], symbolizer: Symbolizer
) -> dict[str, Any]:
    prepare((site.pool for site in sites), symbolizer)
    return {
        "old": _side_as_json(old),
        "new": _side_as_json(new),
        "sites": [
            {
                "growth_bytes": site.growth.bytes,
                "growth_objects": site.growth.objects,
                "old_bytes": site.old.bytes,
                "old_objects": site.old.objects,
                "live_bytes": site.new.bytes,
                "live_objects": site.new.objects,
                **site_as_json(site.pool, symbolizer),
            }
            for site in sites
        ],
    }
