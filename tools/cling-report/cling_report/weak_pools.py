"""Find the pools in which objects of different types probably share addresses."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from .finding import Finding, Scale, Severity
from .profile import Pool, Profile, Sizes, Usage
from .sites import calls_at
from .symbolizer import Symbolizer
from .text import plural

MANY_SIZES = 4
WORD = 8
LARGEST_TYPE = 1024
BIG_CHUNK = 64 << 10
HUGE_CHUNK = 1 << 20
CHUNKS_AT_ONCE = 4
# What a container or a string allocates has one type, whoever calls it. Their chains are often cut
# short, by a recursive copy or in a build that inlines nothing. libc++.so has no symbols for those
# of its strings.
ONE_TYPE = re.compile(
    r"allocator<.*>::allocate\(|basic_string<.*>::_[M_]|__libcpp_(allocate|operator_new)"
    r"|^[_GI]*strn?dup$|^libc\+\+\.so"
)


@dataclass(frozen=True)
class Rule:
    id: str
    title: str
    remedy: str
    is_guess: bool = False  # Ordinary programs match too, so it never decides the verdict.


NO_SITES = Rule(
    "sites-none",
    "One pool for every site",
    "Remove sites=none from CLING_OPTIONS, or use mode=quarantine.",
)
GENERATED = Rule(
    "generated-code",
    "Pool that generated code shares",
    "Use mode=quarantine, which does not depend on sites, or have the generated code allocate "
    "from a pool for each type with cling_pool_malloc.",
)
OVERFLOW = Rule(
    "pool-limit",
    "Shared pool past the limit on pools",
    "Use mode=quarantine, which does not depend on sites, or rebuild with the Clang plugin, "
    "which needs one pool for each type.",
)
UNRESOLVED = Rule(
    "unresolved-wrapper",
    "Many sizes through an unresolved wrapper",
    "Use mode=quarantine, which does not depend on sites. Or have the outermost wrapper pass its "
    "own return address to cling_malloc_for.",
)
WRAPPER = Rule(
    "possible-wrapper",
    "Many sizes, perhaps through a wrapper",
    "If the function only passes memory on, make it call cling_malloc_for with its own return "
    "address, or rebuild with the Clang plugin and -fplugin-arg-cling-wrapper=NAME. "
    "If it allocates one kind of buffer, nothing is wrong.",
    is_guess=True,
)
CHUNKS = Rule(
    "big-chunks",
    "Big chunks that suggest a custom allocator",
    "If the program divides these chunks into objects itself, Cling sees neither their allocation "
    "nor their release. Look for a build option or a setting that selects the system allocator. "
    "If they are plain buffers, nothing is wrong.",
    is_guess=True,
)


def depends_on_sites(profile: Profile) -> bool:
    return not profile.has_mode("quarantine", "detect")


def _look_like_types(sizes: Sizes) -> bool:
    """Buffers grow large, strings have odd sizes, and arrays are multiples of the shortest."""
    if sizes.are_slots or len(sizes.listed) < MANY_SIZES or sizes.largest > LARGEST_TYPE:
        return False
    step = math.gcd(*sizes.listed)
    return step > 0 and step % WORD == 0 and step < min(sizes.listed)


def _held(usage: Usage) -> int:
    return usage.peak_bytes or usage.live_bytes


def average_size(usage: Usage) -> int:
    if usage.allocations and usage.allocated_bytes is not None:
        return usage.allocated_bytes // usage.allocations
    return usage.live_bytes // max(usage.live_objects, 1)


def _looks_like_arena(usage: Usage, totals: Usage) -> bool:
    """An arena keeps chunk after chunk, or holds most of the heap in one huge chunk."""
    chunk = average_size(usage)
    keeps_many = chunk >= BIG_CHUNK and _held(usage) >= CHUNKS_AT_ONCE * chunk
    holds_most = chunk >= HUGE_CHUNK and 2 * _held(usage) > _held(totals)
    return keeps_many or holds_most


def _may_hide_types(pool: Pool, symbolizer: Symbolizer) -> bool:
    is_in_use = pool.usage.allocations or pool.usage.live_objects > pool.one_time.objects
    if not is_in_use or not pool.sizes or len(pool.sizes.listed) == 1:
        return False
    innermost = [call for frame in pool.frames[:1] for call in calls_at(frame, symbolizer)]
    return not any(ONE_TYPE.search(call.source.function or call.address) for call in innermost)


def rule_for(pool: Pool, profile: Profile, symbolizer: Symbolizer) -> Rule | None:
    if pool.kind == "everything":
        return NO_SITES
    if pool.kind == "overflow":
        return GENERATED if pool.name == "generated code" else OVERFLOW
    if pool.kind == "unresolved" and _may_hide_types(pool, symbolizer):
        return UNRESOLVED
    if pool.kind == "chain" and pool.sizes and _look_like_types(pool.sizes):
        return WRAPPER
    return CHUNKS if _looks_like_arena(pool.usage, profile.totals) else None


def weak_pools(
    profile: Profile, pools: list[Pool], scale: Scale, symbolizer: Symbolizer
) -> Iterator[Finding]:
    """One finding for each rule, with all the pools that match it."""
    symbolizer.prepare(frame for p in pools if p.kind == "unresolved" for frame in p.frames[:1])
    matches = defaultdict(list)
    for pool in pools:
        # The option is the finding there.
        if (rule := rule_for(pool, profile, symbolizer)) and rule is not NO_SITES:
            matches[rule].append(pool)
    for rule, matched in matches.items():
        decides = depends_on_sites(profile) and not rule.is_guess
        yield Finding(
            rule.id,
            scale.severity(matched) if decides else Severity.MINOR,
            rule.title,
            f"{plural(len(matched), 'pool')} with {scale.describe(matched)}.",
            rule.remedy,
            scale.heaviest_first(matched),
        )
