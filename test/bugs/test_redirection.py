"""However a program comes to call memcpy, detect sees it, and nothing else changes."""

import shutil
import signal

import pytest
from conftest import LIB, assert_reported, assert_silent, messages, run

OVERFLOW = "heap-overflow: memcpy writes 11 bytes at offset 0 of the 10-byte object"
LINKS = {
    "lazy": ["-Wl,-z,lazy"],
    "now": ["-Wl,-z,now,-z,relro", "-fno-plt"],
    "fixed_address": ["-fno-pie", "-no-pie"],
    "archive": [LIB / "libcling.a"],
}
ROUTES = ["direct", "variable", "constant", "copied_variable", "library", "dlsym", "handler"]
SHARED = ("-shared", "-fPIC")


@pytest.fixture(scope="module")
def library(build):
    return build("routes.c", "-DLIBRARY", *SHARED)


@pytest.fixture(scope="module")
def program(build, library):
    return build("routes.c", "-DPROGRAM", library, "-ldl", *LINKS["now"])


@pytest.fixture(scope="module", params=LINKS)
def each_program(request, build, library):
    built = build("routes.c", "-DPROGRAM", *LINKS[request.param], library, "-ldl")
    settings = {"preload": ()} if request.param == "archive" else {}
    return lambda *arguments: run(built, *arguments, **settings)


@pytest.mark.parametrize("route", ROUTES)
def test_every_route_is_checked(each_program, route):
    assert_reported(each_program(route), OVERFLOW)


def test_library_that_is_opened_later_is_checked(each_program, library, tmp_path):
    assert_reported(each_program("plugin", shutil.copy(library, tmp_path / "plugin")), OVERFLOW)


def test_addresses_of_the_function_stay_equal(each_program):
    assert_silent(each_program("compare"))


def test_relocated_constants_are_read_only_again(program):
    assert run(program, "write_constant").returncode == -signal.SIGSEGV


def test_program_keeps_its_own_definition(build, library):
    own = build("routes.c", "-DPROGRAM", "-DINTERPOSER", library, "-ldl")
    assert_silent(run(own, "count"))
    assert_reported(run(own, "library"), OVERFLOW)


@pytest.mark.parametrize("step", [1, -1])
def test_interposer_stays_in_front(build, program, step):
    preload = [LIB / "libcling.so", build("routes.c", "-DINTERPOSER", *SHARED, "-ldl")][::step]
    assert_silent(run(program, "count", preload=preload))
    assert_reported(run(program, "direct", preload=preload), OVERFLOW)


def count_warnings(result, start):
    return sum(line.startswith(start) and "memcpy" in line for line in messages(result))


def test_refusal_is_said_once_and_bound_calls_are_still_checked(build, program):
    preload = [LIB / "libcling.so", build("refuse_mprotect.c", *SHARED, "-ldl")]
    result = run(program, "direct", preload=preload)
    assert count_warnings(result, "mprotect was refused") == 1, result.stderr
    assert messages(result)[-1].startswith(OVERFLOW)


def test_static_program_says_once_what_is_not_checked(build):
    static = build("routes.c", "-DPROGRAM", "-DLIBRARY", "-static", LIB / "libcling.a")
    assert count_warnings(run(static, "direct", preload=()), "a static program") == 1
    assert_silent(run(static, "direct", preload=(), options=""))


def test_run_goes_on_and_fails_at_the_end(build):
    result = run(build("going_on.cpp"), options="mode=detect:halt_on_error=0")
    kinds = [line.split(":")[0] for line in messages(result) if not line.startswith("summary")]
    assert kinds == ["heap-overflow"] * 3 + ["use-after-free"] * 2 + ["mismatched-free"] * 2
    assert (result.returncode, result.stdout) == (23, "0123456789 errno=7\n"), result.stderr
