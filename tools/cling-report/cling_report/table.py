"""The pools as a table of text."""

from __future__ import annotations

from collections.abc import Iterator

from . import ReportError
from .audit import audit
from .finding import Severity
from .profile import Pool, Profile
from .sites import describe_pool, prepare
from .symbolizer import Symbolizer
from .text import (
    columns,
    format_bytes,
    format_sizes,
    memory_heading,
    memory_uses,
    name_of_use,
    summary,
)
from .weak_pools import rule_for

SORT_KEYS = {
    "peak": "peak_bytes",
    "live": "live_bytes",
    "objects": "live_objects",
    "allocations": "allocations",
}
COUNTED_HEADINGS = ("POOL", "PEAK", "LIVE", "OBJECTS", "ALLOCATIONS", "SIZES")
CAPTURED_HEADINGS = ("POOL", "LIVE", "OBJECTS", "SLOTS")


def sorted_pools(profile: Profile, order: str | None) -> list[Pool]:
    key = SORT_KEYS[order or ("peak" if profile.is_counted else "live")]
    if order and getattr(profile.totals, key) is None:
        raise ReportError(
            f"cannot sort by {order}, which only a profile from profile= has; "
            "sort by live or objects"
        )
    return sorted(profile.pools, key=lambda pool: -(getattr(pool.usage, key) or 0))


def _figures(pool: Pool) -> dict[str, str]:
    usage = pool.usage
    return {
        "POOL": str(pool.id),
        "PEAK": "-" if usage.peak_bytes is None else format_bytes(usage.peak_bytes),
        "LIVE": format_bytes(usage.live_bytes),
        "OBJECTS": str(usage.live_objects),
        "ALLOCATIONS": "-" if usage.allocations is None else str(usage.allocations),
        "SIZES": format_sizes(pool),
        "SLOTS": format_sizes(pool),
    }


def table_lines(
    profile: Profile, pools: list[Pool], symbolizer: Symbolizer, full_names: bool
) -> Iterator[str]:
    prepare(pools, symbolizer)
    yield summary(profile)
    if uses := memory_uses(profile):
        parts = (f"{name_of_use(use)} {format_bytes(size)}" for use, size in uses.items() if size)
        yield f"{memory_heading(profile)}: {', '.join(parts)}"
    for finding in audit(profile, symbolizer).findings:
        if finding.severity is Severity.MATTERS:
            yield f"{finding.title}. {finding.remedy}"
    yield ""

    headings = COUNTED_HEADINGS if profile.is_counted else CAPTURED_HEADINGS
    rows = []
    for pool in pools:
        figures, lines = _figures(pool), describe_pool(pool, symbolizer, full_names)
        if rule := rule_for(pool, profile, symbolizer):
            lines.append(f"  weak spot: {rule.title.lower()}")
        rows.append(([figures[heading] for heading in headings], lines))
    yield from columns(headings, rows)
    if len(pools) < len(profile.pools):
        yield f"... and {len(profile.pools) - len(pools):,} more pools"
