"""What cannot be tested where, and why. A row applies to a platform that has all of its traits.

Before you add a row, see with --own-malloc that the platform fails the test without Cling too.
"""

OPENS_LIBRARY = "*/execute_only_code */pending_dlerror_is_kept"
UNLOADS = """*/dlopen_loop */library_replaced_at_same_address */thread_waits_inside_dlclose"""
LIMITS_ADDRESSES = """*/address_limit_* */exhaustion_recovers_* */shrinking_needs_no_room
    */every_size_shrinks_in_a_full_heap */impossible_size_is_refused_with_no_trim_or_scan"""
FILTERS = """*/only_glibc_mallocs_system_calls */memory_hints_are_refused
    */filtered_thread_among_others */large_object_grows_on_a_kernel_that_cannot_move_it
    */large_object_grows_where_fixed_moves_are_refused"""

# Traits, tests, reason.
SKIPS = [
    ("musl", "*/coroutines */backtrace_inside_wrapper", "musl has no makecontext or backtrace"),
    (
        "musl",
        "*/popen_and_fork_under_a_flush",
        "musl's lock on the list of streams is not recursive, so both wait for their own caller",
    ),
    (
        "holes",
        "*/small_program_locks_all_within_8_mib",
        "each file of this glibc has a hole of 2 MiB, which counts against the limit",
    ),
    ("musl", UNLOADS, "musl never unloads a library"),
    (
        "static",
        f"{OPENS_LIBRARY} {UNLOADS} */reload_loop_does_not_leak",
        "a static program cannot open a library that shares its malloc",
    ),
    (
        "static",
        "*/replaced_*_allocate* */extras_come_from_the_allocator",
        "a static program has no dynamic symbols to look up",
    ),
    (
        "static",
        """*/scan_leaves_waits_in_syscall_whole */scan_leaves_transfers_whole
        */scan_leaves_an_alarm_* */scan_spares_a_small_fibre */scan_beside_a_collector_*""",
        "a static program's threads neither park nor start with a signal stack; see stopping.md",
    ),
    (
        "static musl",
        "*/scan_leaves_waits_whole",
        "musl's code does not show which call it has made",
    ),
    ("static aarch64", "*/scan_leaves_waits_whole", "an interrupted call loses its first argument"),
    ("musl", "*/scan_beside_a_collector_*", "the installed libgc is for glibc"),
    ("qemu-user", "*/scan_without_mincore", "qemu-user has no seccomp"),
    ("qemu-user", "*/scan_in_a_pid_namespace_*", "the emulator cannot start its threads there"),
    ("static-pie", "flags/*/no_pie/*", "the flags contradict -static-pie"),
    ("qemu-user", LIMITS_ADDRESSES, "qemu-user ignores RLIMIT_AS"),
    ("qemu-user", FILTERS, "qemu-user has no seccomp"),
    (
        "qemu-user",
        "*/small_program_locks_all_within_8_mib",
        "the emulator's own memory exceeds the limit",
    ),
    (
        "qemu-user",
        """*/short_lived_threads */first_allocation_in_last_key_destructor
        */reload_loop_does_not_leak */twenty_thousand_sites""",
        "the emulator's own memory grows with each thread and library, and counts as RSS",
    ),
    ("qemu-user", "*/footprint/*", "the bounds on RSS leave no room for the emulator's own"),
    (
        "qemu-user",
        "*/locked/locked_pages_go_back */room_to_grow_is_not_resident",
        "qemu-user ignores the advice that discards locked pages",
    ),
    (
        "qemu-user",
        "*/fork_child_starts_threads_and_forks */popen_beside_fork */many_threads_fork_and_popen",
        "qemu-user 7.2 aborts or hangs when threads start around a fork",
    ),
]

# Cling's own limits, which docs/platforms.md states. These tests run, and must fail.
HIDDEN_RUNTIME = "libcling.so cannot throw through a static C++ runtime with hidden symbols"
LIMITS = [
    ("musl preloaded", "*/tc_functions_call_the_new_handler", HIDDEN_RUNTIME),
    (
        "musl linked",
        "*/tc_functions_call_the_new_handler */new_throws_bad_alloc */new_handler_*",
        HIDDEN_RUNTIME,
    ),
]

# The same, for tests whose outcome depends on when the allocator does its chores.
CHANCY_LIMITS = [("musl", "*/minimal_thread_stacks", "Cling needs more stack than 2 KiB")]

# Traits, a mode that must refuse to start, and words of the reason that it gives.
REFUSALS = []


def refusal(platform, mode):
    for traits, refused, reason in REFUSALS:
        if mode == refused and set(traits.split()) <= platform.traits:
            return reason
    return None
