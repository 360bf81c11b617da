"""Cling sees through the allocation wrappers of Debian's stripped programs."""

import json
import re
from dataclasses import dataclass

import pytest


@dataclass
class Program:
    command: list[str]
    # Lua's allocator hook and Z3's memory::allocate have no symbol, and are found as the busiest
    # caller of the allocator.
    wrappers: tuple[str, ...] = ()


PROGRAMS = {
    "sqlite": Program(
        ["sqlite3", ":memory:", "CREATE TABLE t AS SELECT hex(value) FROM generate_series(1, 99)"],
        ("sqlite3Malloc",),
    ),
    "python": Program(
        ["env", "PYTHONMALLOC=malloc", "python3", "-S", "-c", "import json"], ("_PyObject_GC_New",)
    ),
    "perl": Program(
        ["perl", "-Mstrict", "-e", 'my %h = map { $_ => ["v$_"] } 1 .. 99'], ("Perl_safesysmalloc",)
    ),
    "lua": Program(["lua5.4", "-e", "for i = 1, 99 do t = {'v' .. i, function() end} end"]),
    "z3": Program(["sh", "-c", "echo '(declare-const a Int)(assert (> a 2))(check-sat)' | z3 -in"]),
}


def busiest_profile(run, program, sites, folder):
    folder /= sites
    folder.mkdir()
    result = run(*program.command, options=f"sites={sites}:profile={folder}/%p")
    assert (result.returncode, result.stderr) == (0, "")
    profiles = [json.loads(path.read_text()) for path in folder.iterdir()]
    profile = max(profiles, key=lambda profile: profile["totals"]["allocations"])
    for pool in profile["pools"]:
        modules = profile["modules"]
        pool["chain"] = [(modules[it["module"]]["path"], it["offset"]) for it in pool["frames"]]
    return profile["pools"]


def calls_within(run, function, pools):
    calls = {call for pool in pools for call in pool["chain"]}
    for module in {module for module, _ in calls}:
        symbols = run("nm", "--dynamic", "--print-size", module, preload=False).stdout
        if found := re.search(rf"(\w+) (\w+) T {function}$", symbols, re.MULTILINE):
            start, size = int(found[1], 16), int(found[2], 16)
            return {(path, at) for path, at in calls if path == module and 0 <= at - start < size}
    pytest.fail(f"no module exports {function}")


@pytest.mark.parametrize("name", PROGRAMS)
def test_callers_of_a_wrapper_get_pools_of_their_own(run, name, tmp_path):
    program = PROGRAMS[name]
    pools = busiest_profile(run, program, "unwind", tmp_path)
    wrappers = [calls_within(run, function, pools) for function in program.wrappers]
    if not wrappers:
        by_caller = busiest_profile(run, program, "caller", tmp_path)
        wrappers = [set(max(by_caller, key=lambda pool: pool["allocations"])["chain"])]

    for calls in wrappers:
        behind = [pool for pool in pools if calls & set(pool["chain"])]
        assert len(behind) >= 10
        assert [pool for pool in behind if pool["chain"][-1] in calls] == []


@pytest.mark.parametrize("hooks", ["pymalloc", "malloc", "malloc_debug"])
def test_callers_of_pyobject_malloc_share_no_address(run, build, hooks):
    extension = build("cc", "python_extension.c", "-shared", "-fPIC")
    # CPython's own allocator passes on what is over 512 bytes.
    script = f"from ctypes import *; print(PyDLL('{extension}').shares_addresses(c_size_t(3000)))"
    command = ["env", f"PYTHONMALLOC={hooks}", "python3", "-S", "-c", script]
    assert run(*command, options="sites=none").stdout == "1\n"
    assert run(*command).stdout == "0\n"
