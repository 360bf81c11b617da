"""What the rules of an audit give, and how much of the heap that concerns."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum

from .profile import Pool, Profile, Usage
from .text import format_share

# A weak spot in some pools matters once they hold this much of the objects or of the bytes.
SHARE_THAT_MATTERS = 0.1


class Severity(Enum):
    MATTERS = "matters"
    UNKNOWN = "unknown"  # It would matter, and the profile does not say.
    MINOR = "minor"


@dataclass(frozen=True)
class Finding:
    id: str  # For scripts.
    severity: Severity
    title: str
    evidence: str
    remedy: str
    pools: tuple[Pool, ...] = ()


def _objects(usage: Usage) -> int:
    return usage.live_objects if usage.allocations is None else usage.allocations


def _bytes(usage: Usage) -> int:
    return usage.live_bytes if usage.peak_bytes is None else usage.peak_bytes


class Scale:
    """Weighs pools over the whole run if it was counted, since little is live at exit."""

    def __init__(self, profile: Profile) -> None:
        self._is_counted = profile.is_counted
        self._objects = max(sum(_objects(pool.usage) for pool in profile.pools), 1)
        self._bytes = max(sum(_bytes(pool.usage) for pool in profile.pools), 1)

    def _shares(self, pools: Iterable[Pool]) -> tuple[float, float]:
        usages = [pool.usage for pool in pools]
        return sum(map(_objects, usages)) / self._objects, sum(map(_bytes, usages)) / self._bytes

    def share(self, pools: Iterable[Pool]) -> float:
        return max(self._shares(pools))

    def severity(self, pools: Iterable[Pool]) -> Severity:
        return Severity.MATTERS if self.share(pools) >= SHARE_THAT_MATTERS else Severity.MINOR

    def heaviest_first(self, pools: Iterable[Pool]) -> tuple[Pool, ...]:
        return tuple(sorted(pools, key=lambda pool: -self.share([pool])))

    def describe(self, pools: Iterable[Pool]) -> str:
        objects, size = map(format_share, self._shares(pools))
        if self._is_counted:
            return f"{objects} of allocations and {size} of peak bytes"
        return f"{objects} of live objects and {size} of live bytes"
