"""What the libraries export and need, and the ways in which they get into a process."""

import re
from pathlib import Path

import pytest

INCLUDE = Path(__file__).resolve().parents[2] / "include"

C_FUNCTIONS = """
    malloc free calloc realloc reallocarray aligned_alloc memalign posix_memalign valloc pvalloc
    free_sized free_aligned_sized malloc_usable_size malloc_trim mallinfo2 malloc_stats malloc_info
    mallopt __libc_malloc __libc_free __libc_calloc __libc_realloc __libc_memalign __libc_valloc
    __libc_pvalloc cling_mode cling_collect cling_report_leaks malloc_object_size
    malloc_object_size_fast
"""
OPERATORS = {
    *(
        f"_Zn{kind}m{alignment}{nothrow}"
        for kind in "wa"
        for alignment in ("", "St11align_val_t")
        for nothrow in ("", "RKSt9nothrow_t")
    ),
    *(
        f"_Zd{kind}Pv{size}{alignment}{nothrow}"
        for kind in "la"
        for alignment in ("", "St11align_val_t")
        for size, nothrow in (("", ""), ("m", ""), ("", "RKSt9nothrow_t"))
    ),
}
REQUIRED = set(C_FUNCTIONS.split()) | OPERATORS
# Cling's API, the compiler ABI, glibc's older names, what is interposed, and other allocators'.
ALSO_PUBLIC = re.compile(
    r"cling_\w+|__cling_v[12]_\w+|__alloc_token_\w+|(__libc_)?(mallinfo|mallopt|reallocarray|cfree)"
    r"|__register_atfork|popen|chroot|set(e|re|res)?uid|\w*(sigaction|sigaltstack|signal|sigset|sigignore)"
    r"|([mrxsnd]|sd)allocx|mallctl(nametomib|bymib)?|malloc_stats_print|tc_\w+"
    r"|MallocExtension_GetAllocatedSize|__abort_msg"
)

NEW_FAILS_CLEANLY = """\
caught 40 characters
new: bad_alloc after 2 handler calls
new[]: bad_alloc after 2 handler calls
aligned: bad_alloc after 2 handler calls
nothrow: null after 2 handler calls
"""
CXX_RUNTIMES = {
    "libstdc++": ["c++", "new_failure.cpp"],
    "static-libstdc++": ["c++", "new_failure.cpp", "-static-libstdc++", "-static-libgcc"],
    "libc++": ["clang++-19", "new_failure.cpp", "-stdlib=libc++"],
}
SHARED = ["-shared", "-fPIC"]


@pytest.fixture(scope="module")
def host(build):
    return build("cc", "host.c")


def defined_symbols(run, *arguments):
    listing = run("nm", "--defined-only", "--extern-only", *arguments, preload=False).stdout
    return set(re.findall(r"^[0-9a-f]+ [^A] ([^@\s]+)", listing, re.MULTILINE))


def expect_new_fails_cleanly_under_cling(run, *command, preload):
    result = run(*command, preload=preload, options="help=1")
    assert (result.returncode, result.stdout) == (0, NEW_FAILS_CLEANLY), result.stderr
    assert "CLING_OPTIONS" in result.stderr, "Cling is not in the process"


def test_shared_library_exports_the_public_symbols_and_no_others(run, lib):
    exported = defined_symbols(run, "--dynamic", lib / "libcling.so")
    assert REQUIRED - exported == set()
    assert [name for name in exported - REQUIRED if not ALSO_PUBLIC.fullmatch(name)] == []


def test_static_library_defines_the_public_symbols_and_no_others(run, lib):
    defined = defined_symbols(run, lib / "libcling.a")
    assert REQUIRED - defined == set()
    assert [name for name in defined - REQUIRED if not ALSO_PUBLIC.fullmatch(name)] == []


def test_shared_library_has_its_soname_and_needs_no_cxx_runtime(run, lib):
    dynamic = run("readelf", "--dynamic", lib / "libcling.so", preload=False).stdout
    assert "[libcling.so.1]" in dynamic
    needed = set(re.findall(r"\(NEEDED\).*\[(.+?)\.so", dynamic))
    assert "libc" in needed
    assert needed <= {"libc", "ld-linux-x86-64"}


def test_c_program_loads_no_cxx_runtime_or_unwinder(run):
    maps = run("cat", "/proc/self/maps").stdout
    assert "libcling" in maps
    assert not re.search(r"libstdc\+\+|libc\+\+|libgcc_s|libunwind", maps)


@pytest.mark.parametrize("runtime", CXX_RUNTIMES)
def test_new_fails_cleanly_when_preloaded(run, build, runtime):
    expect_new_fails_cleanly_under_cling(run, build(*CXX_RUNTIMES[runtime]), preload=True)


@pytest.mark.parametrize("runtime", CXX_RUNTIMES)
@pytest.mark.parametrize("library", ["libcling.so", "libcling.a"])
def test_new_fails_cleanly_when_linked(run, build, lib, runtime, library):
    flags = ["-Wl,--no-as-needed", lib / library, f"-Wl,-rpath,{lib}"]
    expect_new_fails_cleanly_under_cling(run, build(*CXX_RUNTIMES[runtime], *flags), preload=False)


@pytest.mark.parametrize("runtime", CXX_RUNTIMES)
def test_new_fails_cleanly_in_an_extension_of_a_c_host(run, build, host, runtime):
    extension = build(*CXX_RUNTIMES[runtime], *SHARED)
    expect_new_fails_cleanly_under_cling(run, host, extension, preload=True)


def test_library_can_come_and_go_as_a_dependency(run, build, lib, host):
    flags = [*SHARED, f"-I{INCLUDE}", f"-L{lib}", "-lcling", f"-Wl,-rpath,{lib}"]
    extension = build("cc", "dependent_extension.c", *flags)
    result = run(host, extension, extension, extension, preload=False)
    assert (result.returncode, result.stdout, result.stderr) == (0, "pool\n" * 3, "")


def test_program_may_have_a_library_that_is_loaded_below_its_own_address(run, build):
    """As the vDSO is under gVisor."""
    library = build("cc", "two_sites.c", *SHARED, "-Wl,-Ttext-segment=0xffffffff00000000")
    assert run(build("cc", library)).stdout == "apart apart\n"
