"""A profile in Prometheus's text format. What the profile lacks has no series."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Optional

from .audit import Audit, audit
from .profile import Profile
from .sites import describe_pool, prepare
from .symbolizer import Symbolizer
from .text import memory_uses, printable

OWN_LABELS = ("program", "mode", "use", "site", "id", "severity")
OTHER_SITES = "(other)"
LONGEST_VALUE = 256

Sample = tuple[dict[str, str], Optional[float]]
Family = tuple[str, str, Iterable[Sample]]  # Its name, its help and its samples.


def _value(text: str) -> str:
    """The label as Prometheus sees it. Texts that differ may come out the same."""
    text = printable(text)
    return text if len(text) <= LONGEST_VALUE else f"{text[:125]}...{text[-128:]}"


def _quoted(text: str) -> str:
    return '"' + _value(text).replace("\\", "\\\\").replace('"', '\\"') + '"'


def _one(value: float | None) -> list[Sample]:
    return [({}, value)]


def _sites(profile: Profile, top: int, symbolizer: Symbolizer) -> Iterator[Family]:
    pools = [pool for pool in profile.pools if pool.usage.live_objects or pool.usage.live_bytes]
    prepare(pools if top else [], symbolizer)
    sizes: Counter[str] = Counter()
    objects: Counter[str] = Counter()
    for pool in pools:
        site = _value(describe_pool(pool, symbolizer)[0]) if top else OTHER_SITES
        sizes[site] += pool.usage.live_bytes
        objects[site] += pool.usage.live_objects
    kept = [site for site, _ in sizes.most_common() if site != OTHER_SITES][:top]
    for unit, counts in (("bytes", sizes), ("objects", objects)):
        rest = sum(counts.values()) - sum(counts[site] for site in kept)
        series = {site: counts[site] for site in kept} | {OTHER_SITES: rest}
        yield (
            f"site_live_{unit}",
            f"Live {unit} of the sites with the most live bytes, and of all others together.",
            [({"site": site}, count) for site, count in series.items()],
        )


def _heap(profile: Profile) -> Iterator[Family]:
    totals = profile.totals
    labels = {"program": profile.program, "mode": profile.mode}
    yield "info", "The program and Cling's mode.", [(labels, 1)]
    yield "profile_timestamp_seconds", "When the profile was taken.", _one(profile.time)
    yield "live_bytes", "Bytes in live objects.", _one(totals.live_bytes)
    yield "live_objects", "Live objects.", _one(totals.live_objects)
    yield "pools", "Pools in the profile.", _one(len(profile.pools))
    yield "peak_bytes", "The most bytes that were live at once.", _one(totals.peak_bytes)
    yield "allocations_total", "Allocations since the start.", _one(totals.allocations)
    yield "allocated_bytes_total", "Bytes allocated since the start.", _one(totals.allocated_bytes)
    yield "resident_bytes", "The process's resident memory.", _one(profile.memory.get("resident"))
    uses = {_value(use): size for use, size in memory_uses(profile).items()}
    yield "memory_bytes", "Memory by use.", [({"use": use}, size) for use, size in uses.items()]


def _protection(result: Audit) -> Iterator[Family]:
    health = result.profile.health
    yield "audit_status", "0: protected; 1: weak spots; 2: cannot tell.", _one(result.verdict)
    yield (
        "weak_spot",
        "One series for each finding of the audit.",
        [({"id": spot.id, "severity": spot.severity.value}, 1) for spot in result.findings],
    )
    for unit in ("objects", "bytes"):
        share = result.resolved_share(unit)
        yield f"resolved_{unit}_ratio", f"The share of live {unit} in resolved pools.", _one(share)
    yield "scans_total", "Scans for pointers.", _one(health.scans)
    yield "failed_scans_total", "Scans that failed.", _one(health.failed_scans)
    failing = health.consecutive_failed_scans
    yield "consecutive_failed_scans", "Failed scans since the last good one.", _one(failing)
    causes: list[Sample] = [({"id": it}, 1) for it in [health.scan_failure] if it and failing]
    yield "scan_failure", "While scans fail, 1 for the cause of the last failure.", causes
    yield "missed_guards_total", "Guards that could not be placed.", _one(health.guards_missed)
    yield "guard_regions", "1 if the kernel gives guard regions.", _one(health.guard_regions)


def render_metrics(
    profile: Profile, top: int, labels: dict[str, str], symbolizer: Symbolizer
) -> bytes:
    # The sites first, so that each binary is read once.
    sites = list(_sites(profile, top, symbolizer))
    lines = []
    for name, meaning, samples in [
        *_heap(profile),
        *_protection(audit(profile, symbolizer)),
        *sites,
    ]:
        known = [(own, value) for own, value in samples if value is not None]
        if known:
            lines.append(f"# HELP cling_{name} {meaning}")
            lines.append(f"# TYPE cling_{name} {'counter' if name.endswith('_total') else 'gauge'}")
        for own, value in known:
            pairs = ",".join(f"{label}={_quoted(text)}" for label, text in (labels | own).items())
            number = value if isinstance(value, float) else int(value)
            lines.append(f"cling_{name}{{{pairs}}} {number}" if pairs else f"cling_{name} {number}")
    return "".join(f"{line}\n" for line in lines).encode()
