"""Wording that the commands share."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from .profile import Pool, Profile

MEMORY_USES = {
    "live": "live objects",
    "free_slots": "free slots",
    "retained": "retained pages",
    "delayed": "delayed objects",
    "quarantined": "quarantined objects",
    "meta": "meta-heap",
    "aliases": "aliased pages",
    "other": "outside the heap",
}


def printable(text: str) -> str:
    """Escape what would break a line, drive a terminal or fail to encode."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def format_bytes(count: int) -> str:
    for shift, unit in ((40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "KiB")):
        if abs(count) >= 1 << shift:
            return f"{count / (1 << shift):.1f} {unit}"
    return f"{count} B"


def format_share(share: float) -> str:
    """Only all is 100%, and only nothing is 0%."""
    return f"{share:.0%}" if share in (0, 1) else f"{min(max(share, 0.001), 0.999):.1%}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def format_sizes(pool: Pool) -> str:
    sizes = pool.sizes
    if sizes is None:
        return "-"
    if not sizes.has_more and len(sizes.listed) <= 3:
        return ", ".join(map(str, sorted(sizes.listed)))
    return f"{sizes.smallest}-{sizes.largest} ({len(sizes.listed)}{'+' * sizes.has_more})"


def identity(profile: Profile) -> str:
    return f"{profile.program}, process {profile.pid}, mode {profile.mode}"


def summary(profile: Profile) -> str:
    totals = profile.totals
    pools = plural(len(profile.pools), "pool")
    live = f"{format_bytes(totals.live_bytes)} live in {plural(totals.live_objects, 'object')}"
    if totals.allocations is None or totals.peak_bytes is None:
        return f"{identity(profile)}: {pools}, {live}"
    return (
        f"{identity(profile)}: {totals.allocations:,} allocations in {pools}, "
        f"peak {format_bytes(totals.peak_bytes)}, {live}"
    )


def memory_uses(profile: Profile) -> dict[str, int]:
    """The parts of the resident memory."""
    return {use: size for use, size in profile.memory.items() if use != "resident"}


def name_of_use(use: str) -> str:
    return MEMORY_USES.get(use, use.replace("_", " "))


def memory_heading(profile: Profile) -> str:
    resident = profile.memory.get("resident")
    return "Memory" if resident is None else f"Resident {format_bytes(resident)}"


def columns(headings: Sequence[str], rows: list[tuple[list[str], list[str]]]) -> Iterator[str]:
    """Each row has its figures, and the lines of its site."""
    widths = [max(map(len, column)) for column in zip(headings, *(cells for cells, _ in rows))]
    for cells, lines in [(list(headings), ["SITE"]), *rows]:
        for number, line in enumerate(lines):
            shown = [""] * len(cells) if number else cells
            yield "  ".join([*map(str.rjust, shown, widths), line])
