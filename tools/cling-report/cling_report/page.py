"""One HTML page that needs no other file. Every text from the profile passes through _text."""

import base64
import hashlib
import html
from importlib.resources import files
from pathlib import PurePath
from string import Template

from .profile import Pool, Profile
from .symbolizer import Symbolizer
from .text import describe_pool, format_bytes, format_sizes, printable, summary
from .weak_spots import WeakSpot, find_weak_spots

CHART_BARS = 12
SPOTS_IN_VIEW = 4


def _text(text: str) -> str:
    return html.escape(printable(text))


def _asset(name: str) -> str:
    return files("cling_report").joinpath(name).read_text(encoding="utf-8")


def _policy_hash(source: str) -> str:
    return base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()


def _chain(lines: list[str]) -> str:
    site, *callees = map(_text, lines)
    return f"<code>{site}</code>" + "".join(f"<code class=via>via {c}</code>" for c in callees)


def _spot(spot: WeakSpot, symbolizer: Symbolizer) -> str:
    link = f' <a href="#pool-{spot.pool.id}">pool {spot.pool.id}</a>' if spot.pool else ""
    chain = _chain(describe_pool(spot.pool, symbolizer)) if spot.pool else ""
    return (
        f"<article class=spot><h3>{_text(spot.title)}{link}</h3>{chain}"
        f"<p>{_text(spot.evidence)}</p><p><b>What to do:</b> {_text(spot.advice)}</p></article>"
    )


def _spots(spots: list[WeakSpot], symbolizer: Symbolizer) -> str:
    if not spots:
        return "<p>No pool looks like an unresolved wrapper or a custom allocator.</p>"
    cards = [_spot(spot, symbolizer) for spot in spots]
    first, rest = cards[:SPOTS_IN_VIEW], cards[SPOTS_IN_VIEW:]
    more = f"<details><summary>{len(rest)} more</summary>{''.join(rest)}</details>" if rest else ""
    return "".join(first) + more


def _bar(pool: Pool, scale: int, symbolizer: Symbolizer) -> str:
    site = _text(describe_pool(pool, symbolizer)[0])
    peak, live = pool.usage.peak_bytes, pool.usage.live_bytes
    return (
        f'<a href="#pool-{pool.id}" title="{site}"><code>{site}</code></a>'
        f'<svg role=img aria-label="peak {format_bytes(peak)}, live {format_bytes(live)}">'
        f'<rect class=peak width="{peak / scale:.2%}"/>'
        f'<rect class=live width="{live / scale:.2%}"/>'
        f"</svg><span>{format_bytes(peak)}</span>"
    )


def _chart(pools: list[Pool], symbolizer: Symbolizer) -> str:
    scale = max([1, *(pool.usage.peak_bytes for pool in pools)])
    return "".join(_bar(pool, scale, symbolizer) for pool in pools[:CHART_BARS])


def _row(pool: Pool, is_weak: bool, symbolizer: Symbolizer) -> str:
    usage = pool.usage
    figures = [
        (pool.max_size, format_sizes(pool)),
        (usage.allocations, f"{usage.allocations:,}"),
        (usage.live_objects, f"{usage.live_objects:,}"),
        (usage.live_bytes, format_bytes(usage.live_bytes)),
        (usage.peak_bytes, format_bytes(usage.peak_bytes)),
    ]
    return (
        f'<tr id="pool-{pool.id}"><td data-value="{pool.id}">{pool.id}</td>'
        f"<td>{_chain(describe_pool(pool, symbolizer))}{'<mark>weak spot</mark>' * is_weak}</td>"
        + "".join(f'<td data-value="{value}">{text}</td>' for value, text in figures)
        + "</tr>"
    )


def _warnings(warnings: list[str]) -> str:
    items = "".join(f"<li>{_text(warning)}.</li>" for warning in warnings)
    return f"<ul id=warnings>{items}</ul>" if items else ""


def render_page(profile: Profile, symbolizer: Symbolizer) -> str:
    pools = sorted(profile.pools, key=lambda pool: -pool.usage.peak_bytes)
    spots = find_weak_spots(profile)
    weak = {spot.pool.id for spot in spots if spot.pool}
    script, style = _asset("page.js"), _asset("page.css")
    return Template(_asset("page.html")).substitute(
        name=_text(PurePath(profile.program).name),
        summary=_text(f"{profile.program}, {summary(profile)}"),
        spot_count=len(spots),
        spots=_spots(spots, symbolizer),
        chart=_chart(pools, symbolizer),
        rows="\n".join(_row(pool, pool.id in weak, symbolizer) for pool in pools),
        warnings=_warnings(symbolizer.warnings()),
        script=script,
        script_hash=_policy_hash(script),
        style=style,
        style_hash=_policy_hash(style),
    )
