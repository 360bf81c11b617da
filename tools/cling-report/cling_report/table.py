"""The pools as a table of text."""

from collections.abc import Iterator

from .profile import Pool, Profile
from .symbolizer import Symbolizer
from .text import describe_pool, format_bytes, format_sizes, printable, summary
from .weak_spots import find_weak_spots

HEADINGS = ("POOL", "PEAK", "LIVE", "OBJECTS", "ALLOCATIONS", "SIZES")


def _figures(pool: Pool) -> tuple[str, ...]:
    usage = pool.usage
    return (
        str(pool.id),
        format_bytes(usage.peak_bytes),
        format_bytes(usage.live_bytes),
        str(usage.live_objects),
        str(usage.allocations),
        format_sizes(pool),
    )


def table_lines(profile: Profile, pools: list[Pool], symbolizer: Symbolizer) -> Iterator[str]:
    spots = find_weak_spots(profile)
    weak = {spot.pool.id: spot for spot in spots if spot.pool}
    rows = [_figures(pool) for pool in pools]
    widths = [max(map(len, column)) for column in zip(HEADINGS, *rows)]

    def line(cells: tuple[str, ...], site: str) -> str:
        return "  ".join([*map(str.rjust, cells, widths), printable(site)])

    yield printable(f"{profile.program}, {summary(profile)}")
    yield from (f"{spot.title}. {spot.advice}" for spot in spots if not spot.pool)
    yield ""
    yield line(HEADINGS, "SITE")
    blank = ("",) * len(HEADINGS)
    for pool, row in zip(pools, rows):
        site, *callees = describe_pool(pool, symbolizer)
        yield line(row, site)
        for callee in callees:
            yield line(blank, f"  via {callee}")
        if pool.id in weak:
            yield line(blank, f"  weak spot: {weak[pool.id].title.lower()}")
    if len(pools) < len(profile.pools):
        yield f"... and {len(profile.pools) - len(pools):,} more pools"
