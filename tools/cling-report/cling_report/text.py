"""Wording that the table and the page share."""

from pathlib import PurePath

from .profile import Frame, Pool, Profile
from .symbolizer import Symbolizer


def printable(text: str) -> str:
    """Escape what would break a line, drive a terminal or fail to encode."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def format_bytes(count: int) -> str:
    for shift, unit in ((40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "KiB")):
        if count >= 1 << shift:
            return f"{count / (1 << shift):.1f} {unit}"
    return f"{count} B"


def format_sizes(pool: Pool) -> str:
    if not pool.more_sizes and len(pool.sizes) <= 3:
        return ", ".join(map(str, sorted(pool.sizes)))
    return f"{pool.min_size}-{pool.max_size} ({len(pool.sizes)}{'+' * pool.more_sizes})"


def summary(profile: Profile) -> str:
    totals = profile.totals
    return (
        f"process {profile.pid}, mode {profile.mode}: {totals.allocations:,} allocations "
        f"in {len(profile.pools):,} pools, peak {format_bytes(totals.peak_bytes)}, "
        f"{format_bytes(totals.live_bytes)} live in {totals.live_objects:,} objects"
    )


def describe_frame(frame: Frame, symbolizer: Symbolizer) -> list[str]:
    """One line for each function at this address, the outermost first."""
    module = PurePath(frame.module.path).name + "+" if frame.module else ""
    address = f"({module}{frame.offset:#x})"
    return [
        f"{source.function} {source.position if source.line else address}".strip()
        for source in reversed(symbolizer.sources(frame))
    ] or [address]


def describe_pool(pool: Pool, symbolizer: Symbolizer) -> list[str]:
    """The pool's name if it has one, its site, and then the wrappers that the site calls."""
    lines = [pool.name] if pool.name else []
    for frame in reversed(pool.frames):
        lines += describe_frame(frame, symbolizer)
    return lines or ["(no site)"]
