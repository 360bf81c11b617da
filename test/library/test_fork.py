"""A fork takes Cling's locks after those of glibc."""

import pytest


@pytest.mark.parametrize("call", ["popen", "pthread_atfork"])
@pytest.mark.parametrize("mode", ["pool", "hardened", "quarantine", "detect", "refcount"])
def test_fork_waits_for_a_call_that_allocates_under_a_late_lock(run, program, call, mode):
    assert run(program, call, options=f"mode={mode}").returncode == 0


@pytest.fixture(scope="module")
def program(build):
    library = build("cc", "late_locks.c", "-shared", "-fPIC")
    return build("cc", library)


@pytest.mark.parametrize("mode", ["pool", "hardened", "quarantine", "detect"])
def test_fork_survives_a_move_of_the_list_of_handlers(run, build, mode):
    assert run(build("cc", "growing_handlers.c"), options=f"mode={mode}").returncode == 0


def test_forks_from_inside_popen_do_not_wait_for_each_other(run, build):
    library = build("cc", "forking_popen.c", "-shared", "-fPIC")
    program = build("cc", library)
    assert run(program).returncode == 0


def test_popen_has_its_gate_for_callers_that_look_in_libc_first(run):
    script = """if True:
        from ctypes import *
        libc = CDLL("libc.so.6")
        libc.popen.restype = c_void_p
        print(libc.pclose(c_void_p(libc.popen(b"exit 3", b"r"))) >> 8)
        info = (c_char_p * 4)()
        libc.dladdr(libc.popen, info)
        print(b"libcling" in info[0])
    """
    assert run("python3", "-c", script).stdout.split() == ["3", "True"]
