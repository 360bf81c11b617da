"""Know the allocators that programs put in front of malloc, where Cling sees no objects."""

from __future__ import annotations

import mmap
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from .finding import Finding, Scale, Severity
from .profile import Module, Pool, Profile
from .sites import calls_of, prepare
from .symbolizer import Symbolizer
from .weak_pools import average_size

# Pools with smaller objects hold no chunks, and lighter ones are not worth reading a binary for.
SMALLEST_CHUNK = 256
LIGHTEST_POOL = 0.005
# CPython makes several times as many small objects as it starts. Its arenas hide nearly all.
FEWEST_PYTHON_OBJECTS = 2000
LARGEST_PYTHON_OBJECT = 512


@dataclass(frozen=True)
class Allocator:
    id: str
    title: str
    objects: str
    remedy: str
    module: str = ""  # Matches the start of a file name. Empty for the program itself.
    variable: str = ""  # Turns it off, with a value in which `value` is found.
    value: str = ""
    present: bytes = b""  # Only a binary with this text has it.
    absent: bytes = b""  # A binary with this text was built without it.
    chunks_from: str = ""  # Matches a function that fetches its chunks from malloc.


PYTHON = Allocator(
    "python",
    "Python has a custom allocator",
    "objects of up to 512 bytes",
    "Run with PYTHONMALLOC=malloc, and without -E or -I, under which Python ignores it.",
    module=r"(lib)?python\d(?![.\d]*t)",
    variable="PYTHONMALLOC",
    value=r"^malloc(_debug)?$",
)
GLIB = Allocator(
    "glib-slices",
    "GLib has a slice allocator",
    "lists, strings, tables and GObjects",
    "Run with G_SLICE=always-malloc, or use GLib 2.76 or later.",
    module=r"libglib-2\.0\.so(?!\.0\.(7[6-9]|[89]\d)\d\d)",
    variable="G_SLICE",
    value=r"(?i)(^|[:;, ])(always[-_]malloc|all)($|[:;, ])",
    present=b"always-malloc",
)
# These are known by their module. Most take their arenas from mmap, or hold few of them at a time,
# so the heap does not show how much goes through them.
BY_MODULE = (
    PYTHON,
    Allocator(
        "python-free-threaded",
        "Free-threaded Python has a custom allocator",
        "all objects",
        "This build cannot do without it. Use the default build, with PYTHONMALLOC=malloc.",
        module=r"(lib)?python\d[.\d]*t",
    ),
    Allocator(
        "php",
        "PHP has a custom allocator",
        "the objects of each request",
        "Run with USE_ZEND_ALLOC=0.",
        module=r"(lib)?php($|[\d.]|-(fpm|cgi))",
        variable="USE_ZEND_ALLOC",
        value=r"^0$",
    ),
    Allocator(
        "nginx-pools",
        "nginx has memory pools",
        "the objects of each connection and request",
        "Build nginx with ./configure --with-cc-opt=-DNGX_DEBUG_PALLOC=1, which takes each object "
        "from malloc.",
        module=r"(nginx|openresty|angie)(-debug|-nodebug)?$",
        absent=b"NGX_DEBUG_PALLOC",
    ),
    Allocator(
        "apr-pools",
        "APR has memory pools",
        "the objects of Apache, Subversion and its other users",
        "Build APR with ./configure --enable-pool-debug, which takes each object from malloc.",
        module=r"libapr-[12]\.so",
        absent=b"apr_pool_num_bytes",
    ),
    Allocator(
        "postgresql-contexts",
        "PostgreSQL has memory contexts",
        "all that comes from palloc",
        "No setting turns them off. Cling protects whole blocks, and the libraries that "
        "PostgreSQL uses.",
        module=r"(postgres|postmaster)$",
    ),
    Allocator(
        "bundled-jemalloc",
        "The program has a jemalloc of its own",
        "what the program asks of it by other names than malloc",
        "Build without it; for Redis and Valkey, with make MALLOC=libc.",
        present=b"<jemalloc>: ",
    ),
    GLIB,
)
# These are known by their chunks, and weighed by them.
BY_CHUNKS = (
    Allocator(
        "talloc-pools",
        "The program uses talloc pools",
        "the children of each pool",
        "Call talloc_new in place of talloc_pool, which takes each object from malloc.",
        chunks_from=r"_?talloc_pool(ed_object)?$",
    ),
    Allocator(
        "obstacks",
        "The program uses obstacks",
        "the objects of each obstack",
        "No setting turns them off. Call malloc for objects that may outlive an obstack_free.",
        chunks_from=r"_obstack_(newchunk|begin)",
    ),
)


def _has_text(module: Module, text: bytes, symbolizer: Symbolizer) -> bool | None:
    # Without a build ID, the file at that path is the best evidence that there is.
    binary = symbolizer.binary(replace(module, build_id=module.build_id or None))
    if binary is None:
        return None
    with binary.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as contents:
        return contents.find(text) >= 0


def _modules_with(allocator: Allocator, profile: Profile, symbolizer: Symbolizer) -> list[Module]:
    """If a binary cannot be read, its name decides."""
    if allocator.module:
        modules = dict.fromkeys([profile.program_module, *profile.modules])
        named = [module for module in modules if re.match(allocator.module, module.name)]
    else:
        named = [profile.program_module]

    def has_it(module: Module) -> bool:
        if allocator.present:
            found = _has_text(module, allocator.present, symbolizer)
            return bool(allocator.module) if found is None else found
        return not (allocator.absent and _has_text(module, allocator.absent, symbolizer))

    return list(filter(has_it, named))


def _small_python_objects(profile: Profile) -> int:
    """Shows whether Python has obeyed its variable."""
    python = [module for module in profile.modules if re.match(PYTHON.module, module.name)]
    return sum(
        pool.usage.allocations or pool.usage.live_objects
        for pool in profile.pools
        if _may_come_from(pool, python)
        and (not pool.frames or average_size(pool.usage) <= LARGEST_PYTHON_OBJECT)
    )


def _is_turned_off(allocator: Allocator, profile: Profile) -> bool | None:
    if not allocator.variable:
        return False
    # A profile that does not name its source has no record of G_SLICE.
    if profile.environment is None or (allocator is GLIB and profile.source is None):
        return None
    if not re.search(allocator.value, profile.environment.get(allocator.variable, "")):
        return False
    if allocator is PYTHON and re.match(allocator.module, profile.program_module.name):
        return _small_python_objects(profile) >= FEWEST_PYTHON_OBJECTS
    return True


def _may_come_from(pool: Pool, modules: list[Module]) -> bool:
    """Not by function, since static ones seldom have symbols."""
    return pool.frames[0].module in modules if pool.frames else pool.kind == "everything"


def _finding(
    allocator: Allocator, severity: Severity, more: str = "", pools: tuple[Pool, ...] = ()
) -> Finding:
    evidence = f"Cling cannot protect what lies in its chunks: {allocator.objects}. {more}".strip()
    return Finding(allocator.id, severity, allocator.title, evidence, allocator.remedy, pools)


def _by_module(profile: Profile, scale: Scale, symbolizer: Symbolizer) -> Iterator[Finding]:
    for allocator in BY_MODULE:
        is_off = _is_turned_off(allocator, profile)
        modules = [] if is_off else _modules_with(allocator, profile, symbolizer)
        if not modules:
            continue
        severity, more = Severity.MATTERS, ""
        if allocator is GLIB:
            # Many programs load GLib and hardly use it.
            pools = [pool for pool in profile.pools if _may_come_from(pool, modules)]
            severity, more = scale.severity(pools), f"They are at most {scale.describe(pools)}."
        if is_off is None:
            severity = Severity.UNKNOWN if severity is Severity.MATTERS else severity
            more = f"The profile does not say whether {allocator.variable} was set."
        yield _finding(allocator, severity, more)


def _by_chunks(profile: Profile, scale: Scale, symbolizer: Symbolizer) -> Iterator[Finding]:
    candidates = [
        pool
        for pool in profile.pools
        if average_size(pool.usage) >= SMALLEST_CHUNK and scale.share([pool]) >= LIGHTEST_POOL
    ]
    prepare(candidates, symbolizer)
    for allocator in BY_CHUNKS:
        pools = scale.heaviest_first(
            pool
            for pool in candidates
            for calls in [calls_of(pool, symbolizer)]
            if any(re.match(allocator.chunks_from, call.source.function) for call in calls)
        )
        if pools:
            more = f"They are {scale.describe(pools)}."
            yield _finding(allocator, scale.severity(pools), more, pools)


def custom_allocators(profile: Profile, scale: Scale, symbolizer: Symbolizer) -> list[Finding]:
    return [*_by_module(profile, scale, symbolizer), *_by_chunks(profile, scale, symbolizer)]
