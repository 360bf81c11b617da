"""Say whether a process is protected. docs/audit.md has the rules."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from enum import IntEnum
from typing import Any

from .custom_allocators import custom_allocators
from .finding import Finding, Scale, Severity
from .profile import Pool, Profile
from .sites import describe_pool, prepare, site_as_json
from .symbolizer import Symbolizer
from .text import format_share, identity, plural
from .weak_pools import weak_pools
from .weak_settings import weak_settings

POOLS_SHOWN = 3
WIDTH = 100
LABELS = {Severity.MATTERS: "Weak spot", Severity.UNKNOWN: "Unknown", Severity.MINOR: "Minor"}

NOT_THE_MALLOC = Finding(
    "not-the-malloc",
    Severity.MATTERS,
    "Cling is loaded, but is not the process's malloc",
    "Another module's malloc comes first, so Cling protects nothing.",
    "Start the program with cling-run, or put Cling first in LD_PRELOAD. A program that defines "
    "malloc itself has to be built without it.",
)


class Verdict(IntEnum):
    """The value is the exit status."""

    PROTECTED = 0
    WEAK = 1
    UNKNOWN = 2


@dataclass(frozen=True)
class Audit:
    profile: Profile
    findings: list[Finding]  # Those that matter first.

    def count(self, severity: Severity) -> int:
        return sum(finding.severity is severity for finding in self.findings)

    @property
    def verdict(self) -> Verdict:
        if self.count(Severity.MATTERS):
            return Verdict.WEAK
        return Verdict.UNKNOWN if self.count(Severity.UNKNOWN) else Verdict.PROTECTED

    @property
    def headline(self) -> str:
        if self.verdict is Verdict.WEAK:
            count = self.count(Severity.MATTERS)
            return f"{plural(count, 'weak spot')} that matter{'s' * (count == 1)}"
        return "protected" if self.verdict is Verdict.PROTECTED else "cannot tell"

    def resolved_share(self, unit: str) -> float | None:
        """Of the live "objects" or "bytes". An empty heap has none."""
        whole: int = sum(getattr(pool.usage.live, unit) for pool in self.profile.pools)
        part: int = sum(getattr(pool.resolved, unit) for pool in self.profile.pools)
        return part / whole if whole else None

    def facts(self) -> dict[str, str]:
        objects, size = self.resolved_share("objects"), self.resolved_share("bytes")
        resolved = "nothing is live"
        if objects is not None and size is not None:
            resolved = f"{format_share(objects)} of live objects, "
            resolved += f"{format_share(size)} of live bytes"
        options = [f"{name}={value}" for name, value in self.profile.options.items() if value]
        return {"Options": " ".join(options) or "not recorded", "In resolved pools": resolved}


def audit(profile: Profile, symbolizer: Symbolizer) -> Audit:
    if profile.health.is_process_malloc is False:
        return Audit(profile, [NOT_THE_MALLOC])
    scale = Scale(profile)
    findings = [*weak_settings(profile), *custom_allocators(profile, scale, symbolizer)]
    explained = {pool.id for finding in findings for pool in finding.pools}
    others = [pool for pool in profile.pools if pool.id not in explained]
    findings += weak_pools(profile, others, scale, symbolizer)
    findings.sort(key=lambda finding: list(Severity).index(finding.severity))
    return Audit(profile, findings)


def examples(finding: Finding, symbolizer: Symbolizer) -> list[Pool]:
    """The heaviest pools, each at another site, since a wrapper's pools look alike."""
    candidates = finding.pools[: 10 * POOLS_SHOWN]
    prepare(candidates, symbolizer)
    by_site: dict[str, Pool] = {}
    for pool in candidates:
        by_site.setdefault(describe_pool(pool, symbolizer)[0], pool)
    return list(by_site.values())[:POOLS_SHOWN]


def _wrap(text: str, indent: str) -> list[str]:
    # A flag or a variable stays whole, so that it can be copied.
    return textwrap.wrap(
        text,
        WIDTH,
        initial_indent=indent,
        subsequent_indent="  ",
        break_long_words=False,
        break_on_hyphens=False,
    )


def _finding_lines(finding: Finding, symbolizer: Symbolizer, full_names: bool) -> Iterator[str]:
    yield ""
    yield f"{LABELS[finding.severity]}: {finding.title}"
    yield from _wrap(finding.evidence, "  ")
    shown = examples(finding, symbolizer)
    for pool in shown:
        yield f"    pool {pool.id}: {describe_pool(pool, symbolizer, full_names)[0]}"
    if len(shown) < len(finding.pools):
        yield f"    ... and {len(finding.pools) - len(shown):,} more"
    yield from _wrap(f"Remedy: {finding.remedy}", "  ")


def audit_lines(result: Audit, symbolizer: Symbolizer, full_names: bool) -> Iterator[str]:
    yield identity(result.profile)
    yield f"Verdict: {result.headline}"
    for name, value in result.facts().items():
        yield from _wrap(f"{name}: {value}", "")
    for finding in result.findings:
        yield from _finding_lines(finding, symbolizer, full_names)


def _finding_as_json(finding: Finding, symbolizer: Symbolizer) -> dict[str, Any]:
    prepare(finding.pools, symbolizer)
    return {
        "id": finding.id,
        "severity": finding.severity.value,
        "title": finding.title,
        "evidence": finding.evidence,
        "remedy": finding.remedy,
        "pools": [
            {
                "id": pool.id,
                "live_objects": pool.usage.live_objects,
                "live_bytes": pool.usage.live_bytes,
                **site_as_json(pool, symbolizer),
            }
            for pool in finding.pools
        ],
    }


def verdict_as_json(verdict: Verdict, **members: object) -> dict[str, Any]:
    return {"verdict": verdict.name.lower(), "status": verdict.value, **members}


def audit_as_json(result: Audit, symbolizer: Symbolizer) -> dict[str, Any]:
    profile = result.profile
    return verdict_as_json(
        result.verdict,
        program=profile.program,
        pid=profile.pid,
        mode=profile.mode,
        options=profile.options or None,
        health=asdict(profile.health),
        live_objects=profile.totals.live_objects,
        live_bytes=profile.totals.live_bytes,
        resolved_objects_share=result.resolved_share("objects"),
        resolved_bytes_share=result.resolved_share("bytes"),
        weak_spots=[_finding_as_json(finding, symbolizer) for finding in result.findings],
    )


# A process in which another malloc comes first has a verdict, and no profile.


def displaced_lines(pid: int, symbolizer: Symbolizer) -> Iterator[str]:
    yield f"process {pid}"
    yield "Verdict: not protected"
    yield from _finding_lines(NOT_THE_MALLOC, symbolizer, full_names=False)


def displaced_as_json(pid: int, symbolizer: Symbolizer) -> dict[str, Any]:
    spots = [_finding_as_json(NOT_THE_MALLOC, symbolizer)]
    return verdict_as_json(Verdict.WEAK, pid=pid, weak_spots=spots)
