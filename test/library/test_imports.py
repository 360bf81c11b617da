"""The runtime calls nothing that a program can replace while its own state is unsound."""

import re
from collections import defaultdict

import pytest

# What lib/api/libc_functions.cpp does not bind to libc, by the reason why it need not.
REPLACEABLE = {
    "data": """
        __environ environ __libc_single_threaded __libc_stack_end _r_debug stderr
        __cling_v1_refcount_module program_invocation_name __progname_full
    """,
    "the linker's start-up and exit code": """
        _ITM_deregisterTMCloneTable _ITM_registerTMCloneTable __cxa_finalize __gmon_start__
    """,
    "the program's own, which is stopped if it allocates": "cling_default_options",
    "start-up, once malloc works": """
        __cxa_thread_atexit_impl dl_iterate_phdr gnu_get_libc_version dlsym
    """,
    "what a static program has in place of the next definition": "_IO_popen __bsd_signal",
    "a failed operator new, with no lock held": """
        _ZSt15get_new_handlerv _ZSt17__throw_bad_allocv _Unwind_Resume __cxa_begin_catch
        __cxa_end_catch _ZSt9terminatev __gxx_personality_v0 dlclose
        __cxa_allocate_exception __cxa_throw _ZTVSt9bad_alloc _ZTVSt9exception
    """,
    "statistics, with no lock held": """
        fprintf __fprintf_chk snprintf __snprintf_chk strerror
    """,
    "the status at exit, with no lock held": "__cxa_atexit exit",
    "the end of a process that is past saving": "__assert_fail __stack_chk_fail fflush fwrite",
}


@pytest.fixture(scope="module")
def users_by_import(run, lib):
    library = lib / "libcling.so"
    listing = run("nm", "--dynamic", "--undefined-only", library, preload=False).stdout
    users = defaultdict(set)
    function = None
    for line in run("objdump", "--disassemble", library, preload=False).stdout.splitlines():
        if start := re.fullmatch(r"\w+ <(.+)>:", line):
            function = start[1]
        elif use := re.search(r"<(\w+)(@[\w@.]+)?>$", line):
            users[use[1]].add(function)
    # These compare the address of memcpy and its like with a call's, and call none.
    for functions in users.values():
        functions -= {name for name in functions if "returning_first_argument" in name}
    return {name: users[name] for name in re.findall(r" [Uwv] (\w+)", listing)}


def test_every_import_is_bound_to_libc_or_known_to_be_safe(users_by_import):
    safe = " ".join(REPLACEABLE.values()).split()
    unbound = {
        name
        for name, users in users_by_import.items()
        if not users or not users <= {f"cling_bind_{name}", f"cling_call_{name}"}
    }
    assert unbound - set(safe) == set()
    assert {"clock_gettime", "memcpy"} <= users_by_import.keys() - unbound


@pytest.mark.parametrize("mode", ["pool", "hardened", "quarantine", "detect", "refcount"])
def test_program_runs_beside_libfaketime(run, lib, mode):
    preload = f"{lib}/libcling.so /usr/lib/x86_64-linux-gnu/faketime/libfaketimeMT.so.1"
    variables = [f"LD_PRELOAD={preload}", "FAKETIME=@2001-02-03 04:05:06", "FAKETIME_NO_CACHE=1"]
    script = 'for i = 1, 100000 do t = {("x"):rep(i % 2000)} end print(os.date("%Y"))'
    result = run("env", *variables, "lua5.4", "-e", script, options=f"mode={mode}", preload=False)
    assert (result.returncode, result.stdout) == (0, "2001\n"), result.stderr
