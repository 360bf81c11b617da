"""Find the options that weaken protection, and the modes that cannot do all that they promise."""

from __future__ import annotations

from collections.abc import Iterator

from .finding import Finding, Severity
from .profile import Profile
from .text import plural
from .weak_pools import NO_SITES, depends_on_sites

MODES = ("pool", "hardened", "quarantine", "detect", "refcount")
SCANNING_MODES = ("quarantine", "detect", "refcount")

# The option, its value, where it has an effect, and that effect. What remains is at least the
# default mode's protection, so none decides the verdict. tools/cling-run/weak_options.cpp has the
# same list.
CHECKS = (
    ("zero_on_free", "0", ["hardened"], "Freed objects keep their bytes, and writes go unnoticed."),
    ("guard_percent", "0", ["hardened"], "No guard pages lie between small objects."),
    ("check_sizes", "0", ["hardened"], "A sized delete or free may give the wrong size."),
    ("guard_empty", "0", ["hardened"], "An access to an object of no bytes goes unnoticed."),
    ("halt_on_error", "0", ["detect", "sample"], "The program goes on after an error."),
    ("recover_addresses", "1", ["pool"], "A hidden pointer can meet another site's object."),
)

# By the profile's `scan_failure`: what went wrong, and the remedy.
SCAN_FAILURES = {
    "threads": (
        "The threads could not be stopped.",
        "Give the process /proc and a free descriptor, and have its sandbox allow signal 33. The "
        "process's warning 'cannot scan for pointers' has the exact reason.",
    ),
    "mappings": (
        "The process could not list its mappings.",
        "Give it /proc and a free descriptor.",
    ),
    "unreadable": (
        "Some of the process's memory could not be read.",
        "Have its sandbox allow a scan's system calls, process_vm_readv among them.",
    ),
    "too-sparse": (
        "A large mapping has used pages, and the process cannot learn which they are.",
        "Keep the process dumpable, or run it without a seccomp filter.",
    ),
}
ANY_SCAN_FAILURE = (
    "",
    "Give the process /proc and a free descriptor, and have its sandbox allow a scan's system "
    "calls and signal 33.",
)


def _sites_option(profile: Profile) -> str:
    if "sites" in profile.options:
        return profile.options["sites"]
    if any(pool.kind == "everything" for pool in profile.pools):
        return "none"
    # Unwinding always steps out of the first frame, unless the size is constant.
    unnamed = [pool for pool in profile.pools if not pool.name]
    is_flat = all(pool.kind == "chain" and len(pool.frames) == 1 for pool in unnamed)
    return "caller" if unnamed and is_flat else "unwind"


def _sites(profile: Profile) -> Iterator[Finding]:
    severity = Severity.MATTERS if depends_on_sites(profile) else Severity.MINOR
    sites = _sites_option(profile)
    if sites == "none":
        evidence = "Under sites=none, a freed address can go to an object of any type."
        yield Finding(NO_SITES.id, severity, NO_SITES.title, evidence, NO_SITES.remedy)
    if sites == "caller":
        yield Finding(
            "sites-caller",
            severity,
            "One pool for all callers of a wrapper",
            "Under sites=caller, all types that come through one wrapper share addresses.",
            "Remove sites=caller from CLING_OPTIONS, or use mode=quarantine.",
        )


def _checks(profile: Profile) -> Iterator[Finding]:
    samples = profile.options.get("sample", "0") != "0"
    for name, value, places, effect in CHECKS:
        applies = profile.has_mode(*places) or (samples and "sample" in places)
        if applies and profile.options.get(name) == value:
            yield Finding(
                name.replace("_", "-"),
                Severity.MINOR,
                f"{name}={value} weakens protection",
                effect,
                "Remove it from CLING_OPTIONS.",
            )


def _scans(profile: Profile) -> Iterator[Finding]:
    health = profile.health
    if not health.failed_scans and not health.consecutive_failed_scans:
        return
    if failing := health.consecutive_failed_scans:
        title = "Scans fail"
        evidence = (
            f"The process has had {plural(failing, 'failed scan')} since the last good one. "
            "Freed memory is not reclaimed meanwhile, so the process grows."
        )
    else:
        title = "Some scans have failed"
        evidence = f"The process has had {plural(health.failed_scans or 0, 'failed scan')}."
    cause, remedy = SCAN_FAILURES.get(health.scan_failure or "", ANY_SCAN_FAILURE)
    yield Finding(
        "failed-scans",
        Severity.MATTERS if failing and profile.has_mode(*SCANNING_MODES) else Severity.MINOR,
        title,
        f"{evidence} {cause}".strip(),
        f"{remedy} Or use mode=hardened, which makes no scans.",
    )


def _guards(profile: Profile) -> Iterator[Finding]:
    # In the other modes guards give reports, and prevention does not rest on them.
    severity = Severity.MATTERS if profile.has_mode("hardened", "detect") else Severity.MINOR
    missed = profile.health.guards_missed
    count = f"{plural(missed, 'guard')} could not be placed." if missed else ""
    if profile.health.guard_regions is False:
        yield Finding(
            "no-guard-regions",
            severity,
            "No guard regions",
            f"The kernel refuses them, so guards come from mprotect and are few. {count}".strip(),
            f"Run on Linux {'6.15' if profile.has_mode('detect') else '6.13'} or later, without "
            "mlockall, and have the sandbox allow madvise with MADV_GUARD_INSTALL.",
        )
    elif missed:
        yield Finding(
            "missed-guards",
            severity,
            "Guards are missing",
            count,
            "Do not lock the heap's memory, have the sandbox allow madvise and mprotect, and keep "
            "the process below vm.max_map_count and its limit on addresses.",
        )


def _unchecked(profile: Profile) -> Iterator[Finding]:
    if count := profile.health.unchecked_objects:
        yield Finding(
            "unchecked-objects",
            Severity.MATTERS,
            "Some objects go unchecked",
            f"detect had no pages for {plural(count, 'object')}, which it left to the pools.",
            "Run on Linux 6.15 or later with no limit on addresses, or use mode=quarantine.",
        )


def _instrumentation(profile: Profile) -> Iterator[Finding]:
    if profile.has_mode("refcount") and profile.health.instrumented_modules == 0:
        # A process's own profile knows only the modules that it started with.
        may_come_later = profile.source == "self" and any(pool.name for pool in profile.pools)
        yield Finding(
            "not-instrumented",
            Severity.UNKNOWN if may_come_later else Severity.MATTERS,
            "refcount without instrumented code",
            "No module counts its references, so a pointer in the heap or in a global does not "
            "keep a freed object out of use.",
            "Rebuild with the Clang plugin and -fplugin-arg-cling-refcount, or use "
            "mode=quarantine, which needs no rebuild.",
        )


def _unknowns(profile: Profile) -> Iterator[Finding]:
    if any(part not in MODES for part in profile.mode.split("+")):
        yield Finding(
            "unknown-mode",
            Severity.UNKNOWN,
            "Unknown mode",
            f"This tool does not know what {profile.mode} needs.",
            "Use the cling-report that came with the library.",
        )
    elif profile.has_mode(*SCANNING_MODES) and profile.health.failed_scans is None:
        yield Finding(
            "unknown-health",
            Severity.UNKNOWN,
            "The profile does not say whether the mode works",
            "The library that wrote it records neither scans, guards nor instrumented code.",
            "Take a profile with the library that came with this tool.",
        )


def weak_settings(profile: Profile) -> Iterator[Finding]:
    for rule in (_sites, _instrumentation, _scans, _guards, _unchecked, _checks, _unknowns):
        yield from rule(profile)
    if profile.health.sealed is False:
        yield Finding(
            "not-sealed",
            Severity.MINOR,
            "Cling's settings are writable",
            "They were not made read-only after start-up.",
            "Have the sandbox allow mprotect.",
        )
