import pytest
from programs import LAUNCHER, LIBRARY, program, run

# The plugin's own symbol wins, the text survives, and both sides agree on all eight objects.
EXPECTED = (0, "plugin kept 8\n", "")


def outcome(*command):
    result = run(*command)
    return result.returncode, result.stdout, result.stderr


@pytest.mark.parametrize("binding", ["lazy", "now"])
@pytest.mark.parametrize(
    "command",
    [[program("deep_host")], [LAUNCHER, program("deep_host")], [program("deep_host_embedded")]],
    ids=["glibc", "preloaded", "embedded"],
)
def test_deeply_bound_plugin_shares_the_heap(command, binding):
    assert outcome(*command, binding) == EXPECTED


@pytest.mark.parametrize("way", ["handle", "version", "next", "constructor"])
def test_every_way_into_libc_finds_our_malloc(way: str) -> None:
    assert outcome(LAUNCHER, program(f"look_up_{way}"))[1] == "the process's\n"


def test_libc_is_not_copied_while_nothing_can_look_in_it() -> None:
    mappings = run(LAUNCHER, "cat", "/proc/self/smaps").stdout
    first = mappings[mappings.index("/libc.so") :]
    assert first[first.index("Anonymous:") :].split()[1] == "0"


def test_libc_stays_read_only():
    def permissions(*launcher):
        lines = run(*launcher, "cat", "/proc/self/maps").stdout.splitlines()
        sizes = {}
        for addresses, flags, *_ in (line.split() for line in lines if "/libc.so" in line):
            start, end = (int(address, 16) for address in addresses.split("-"))
            sizes[flags] = sizes.get(flags, 0) + end - start
        return sizes

    assert permissions(LAUNCHER) == permissions() != {}


def test_libc_is_left_alone_when_cling_is_only_opened():
    script = f"""
import ctypes
def malloc(): return ctypes.cast(ctypes.CDLL("libc.so.6").malloc, ctypes.c_void_p).value
before = malloc()
ctypes.CDLL({str(LIBRARY)!r})
print(malloc() == before)"""
    assert outcome("/usr/bin/python3", "-c", script) == (0, "True\n", "")
