"""Find the pools in which objects of different types probably share addresses."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from pathlib import PurePath

from .profile import Pool, Profile, Usage
from .text import format_bytes

MANY_SIZES = 4
WORD = 8
LARGEST_TYPE = 1024
BIG_CHUNK = 64 << 10
HUGE_CHUNK = 1 << 20
CHUNKS_AT_ONCE = 4

WRAPPER_ADVICE = (
    "If this function only passes memory on, make it call cling_malloc_for with its own return "
    "address, or rebuild with the Clang plugin and -fplugin-arg-cling-wrapper=NAME. "
    "If it allocates one kind of buffer, nothing is wrong."
)
OVERFLOW_ADVICE = (
    "Use mode=quarantine, which does not depend on sites, or rebuild with the Clang plugin, "
    "which needs one pool for each type."
)
GENERATED_ADVICE = (
    "Use mode=quarantine, which does not depend on sites, or have the generated code allocate "
    "from a pool for each type with cling_pool_malloc."
)
NO_SITE_ADVICE = "Remove sites=none from CLING_OPTIONS, or use mode=quarantine."
CHUNK_ADVICE = (
    "If the program divides these chunks into objects itself, Cling sees neither their allocation "
    "nor their release. Look for a build option or a setting that selects the system allocator, "
    "such as PYTHONMALLOC=malloc, USE_ZEND_ALLOC=0 or G_SLICE=always-malloc. "
    "If they are plain buffers, nothing is wrong."
)

# These take their arenas from mmap, so the profile has no chunks to show for them.
KNOWN_ALLOCATORS = {
    r"(lib)?python\d": ("Python", "its objects of up to 512 bytes", "PYTHONMALLOC=malloc"),
    r"(lib)?php": ("PHP", "the objects of each request", "USE_ZEND_ALLOC=0"),
}


@dataclass(frozen=True)
class WeakSpot:
    title: str
    evidence: str
    advice: str
    pool: Pool | None


def _sizes_look_like_types(pool: Pool) -> bool:
    """Buffers grow large, strings have odd sizes, and arrays are multiples of the shortest."""
    if len(pool.sizes) < MANY_SIZES or pool.max_size > LARGEST_TYPE:
        return False
    step = math.gcd(*pool.sizes)
    return step % WORD == 0 and step < min(pool.sizes)


def _looks_like_arena(usage: Usage, totals: Usage) -> bool:
    """An arena keeps chunk after chunk, or holds most of the heap in one huge chunk."""
    chunk = usage.allocated_bytes // max(usage.allocations, 1)
    keeps_many = chunk >= BIG_CHUNK and usage.peak_bytes >= CHUNKS_AT_ONCE * chunk
    holds_most = chunk >= HUGE_CHUNK and 2 * usage.peak_bytes > totals.peak_bytes
    return keeps_many or holds_most


def _examine(pool: Pool, totals: Usage) -> WeakSpot | None:
    usage = pool.usage
    sizes = f"{'more than ' * pool.more_sizes}{len(pool.sizes)} sizes"
    mixture = (
        f"{usage.allocations:,} allocations of {sizes}, from {pool.min_size:,} to "
        f"{pool.max_size:,} bytes, share this pool."
    )
    if pool.kind == "everything":
        return WeakSpot("One pool for every site", mixture, NO_SITE_ADVICE, pool)
    if pool.kind == "overflow" and pool.name == "generated code":
        return WeakSpot("Pool that generated code shares", mixture, GENERATED_ADVICE, pool)
    if pool.kind == "overflow":
        return WeakSpot("Shared pool past the limit on pools", mixture, OVERFLOW_ADVICE, pool)
    if pool.kind == "unresolved" and len(pool.sizes) >= MANY_SIZES:
        return WeakSpot("Many sizes through an unresolved wrapper", mixture, WRAPPER_ADVICE, pool)
    if pool.kind == "chain" and _sizes_look_like_types(pool):
        return WeakSpot("Many sizes, perhaps through a wrapper", mixture, WRAPPER_ADVICE, pool)
    if _looks_like_arena(usage, totals):
        evidence = (
            f"Chunks of {format_bytes(usage.allocated_bytes // usage.allocations)} on average, "
            f"{usage.allocations:,} in all, held up to {format_bytes(usage.peak_bytes)} at once."
        )
        return WeakSpot("Big chunks that suggest a custom allocator", evidence, CHUNK_ADVICE, pool)
    return None


def _known_allocators(profile: Profile) -> list[WeakSpot]:
    modules = {frame.module for pool in profile.pools for frame in pool.frames}
    names = {PurePath(module.path).name for module in modules if module}
    return [
        WeakSpot(
            f"{program} has a custom allocator",
            f"It keeps {objects} in arenas of its own, where Cling cannot protect them.",
            f"Run with {setting}.",
            None,
        )
        for pattern, (program, objects, setting) in KNOWN_ALLOCATORS.items()
        if setting not in profile.environment and any(re.match(pattern, name) for name in names)
    ]


def find_weak_spots(profile: Profile) -> list[WeakSpot]:
    """The spots, with the busiest pools first."""
    pools = sorted(profile.pools, key=lambda pool: -pool.usage.allocations)
    spots = (_examine(pool, profile.totals) for pool in pools)
    return _known_allocators(profile) + [spot for spot in spots if spot]
