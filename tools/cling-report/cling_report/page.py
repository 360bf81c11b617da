"""One HTML page that needs no other file.

Every text from the profile passes through _text, or goes into the JSON that page.js shows as text.
"""

from __future__ import annotations

import base64
import hashlib
import html
import json
from datetime import datetime, timezone
from importlib.resources import files
from string import Template

from .audit import LABELS, Audit, audit, examples
from .finding import Finding, Severity
from .names import shorten
from .profile import Profile
from .sites import Call, calls_of, describe_pool, prepare, title_of
from .symbolizer import Symbolizer
from .text import (
    format_bytes,
    format_sizes,
    memory_heading,
    memory_uses,
    name_of_use,
    plural,
    printable,
    summary,
)

SCRIPTS = ("page.js", "page_flame.js", "page_pools.js")


def _text(text: str) -> str:
    return html.escape(printable(text))


def _asset(name: str) -> str:
    return files("cling_report").joinpath(name).read_text(encoding="utf-8")


def _policy_hash(source: str) -> str:
    return base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()


def _spot(finding: Finding, number: int, symbolizer: Symbolizer) -> str:
    shown = examples(finding, symbolizer)
    sites = "".join(f"<li><code>{_text(describe_pool(p, symbolizer)[0])}</code>" for p in shown)
    button = f"<button data-spot={number}>List {plural(len(finding.pools), 'pool')}</button>"
    return (
        f'<article class="spot {finding.severity.value}">'
        f"<h3>{LABELS[finding.severity]}: {_text(finding.title)}</h3>"
        f"<p>{_text(finding.evidence)} {button if shown else ''}</p><ul>{sites}</ul>"
        f"<p><b>Remedy:</b> {_text(finding.remedy)}</p></article>"
    )


def _spots(result: Audit, symbolizer: Symbolizer) -> str:
    cards = [_spot(finding, number, symbolizer) for number, finding in enumerate(result.findings)]
    minor = result.count(Severity.MINOR)
    first, rest = "".join(cards[: len(cards) - minor]), "".join(cards[len(cards) - minor :])
    heading = f"<summary>{plural(minor, 'minor point')}</summary>"
    return first + (f"<details id=minor>{heading}{rest}</details>" if minor else "")


def _facts(result: Audit) -> str:
    return "".join(f"<dt>{name}<dd>{_text(value)}" for name, value in result.facts().items())


def _memory(profile: Profile) -> str:
    uses = {use: size for use, size in memory_uses(profile).items() if size}
    if not uses:
        return ""
    whole, start, bars, keys = sum(uses.values()), 0, "", ""
    for use, size in uses.items():
        bars += (
            f'<rect data-use="{_text(use)}" x="{start / whole:.2%}" width="{size / whole:.2%}"/>'
        )
        keys += f'<li data-use="{_text(use)}">{_text(name_of_use(use))} {format_bytes(size)}'
        start += size
    return (
        f"<figure id=memory><figcaption>{memory_heading(profile)}</figcaption>"
        f"<svg aria-hidden=true>{bars}</svg><ul>{keys}</ul></figure>"
    )


def _warnings(warnings: list[str]) -> str:
    items = "".join(f"<li>{_text(warning)}.</li>" for warning in warnings)
    return f"<ul id=warnings>{items}</ul>" if items else ""


def _data(result: Audit, symbolizer: Symbolizer) -> str:
    # Thousands of pools share their texts and calls, so each is there once and has a number.
    texts: dict[str, int] = {}
    calls: dict[Call, int] = {}
    spots = {pool.id: n for n, finding in enumerate(result.findings) for pool in finding.pools}

    def text(value: str) -> int:
        return texts.setdefault(printable(value), len(texts))

    pools = [
        {
            "id": pool.id,
            "kind": text(pool.kind),
            "name": [text(shorten(title_of(pool))), text(title_of(pool))],
            "calls": [calls.setdefault(call, len(calls)) for call in calls_of(pool, symbolizer)],
            "sizes": text(format_sizes(pool)),
            "largest": pool.sizes and pool.sizes.largest,
            "allocations": pool.usage.allocations,
            "objects": pool.usage.live_objects,
            "live": pool.usage.live_bytes,
            "peak": pool.usage.peak_bytes,
            "spot": spots.get(pool.id),
        }
        for pool in result.profile.pools
    ]
    described = [
        [
            text(shorten(call.source.function)),
            text(call.source.function),
            text(call.place.rpartition("/")[2]),
            text(call.place),
            text(call.frame.module.name if call.frame.module else "(generated code)"),
        ]
        for call in calls
    ]
    document = {
        "isCounted": result.profile.is_counted,
        "spots": [[finding.title, finding.severity.value] for finding in result.findings],
        "texts": list(texts),
        "calls": described,
        "pools": pools,
    }
    # No text may end the script element, or open a comment in it.
    return json.dumps(document, separators=(",", ":")).replace("<", "\\u003c")


def render_page(profile: Profile, symbolizer: Symbolizer) -> str:
    prepare(profile.pools, symbolizer)
    result = audit(profile, symbolizer)
    time = profile.time and datetime.fromtimestamp(profile.time, timezone.utc)
    script, style = "".join(map(_asset, SCRIPTS)), _asset("page.css")
    return Template(_asset("page.html")).substitute(
        name=_text(profile.program_module.name),
        summary=_text(summary(profile) + (f", on {time:%Y-%m-%d at %H:%M:%S} UTC" if time else "")),
        verdict=result.verdict.name.lower(),
        headline=result.headline,
        facts=_facts(result),
        spots=_spots(result, symbolizer),
        memory=_memory(profile),
        warnings=_warnings(symbolizer.warnings()),
        data=_data(result, symbolizer),
        script=script,
        script_hash=_policy_hash(script),
        style=style,
        style_hash=_policy_hash(style),
    )
