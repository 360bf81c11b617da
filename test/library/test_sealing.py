"""Settings and pointers to code are read-only, and the allocator's state is at a random place."""

import json
import re
import signal
import subprocess
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pytest

MODES = [
    "mode=pool",
    "recover_addresses=1",
    "mode=hardened",
    "mode=hardened+quarantine",
    "mode=quarantine",
    "mode=detect",
    "mode=refcount",
    "mode=quarantine:zero_on_free=1:sample=10:stats=1",
]
SCAN_STACK = 128 * 1024


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@cache
def symbols_of(path):
    """(address, size, kind, name) of each, from both tables."""
    listing = "".join(
        output_of("nm", "--demangle", "--print-size", "--defined-only", *flags, path)
        for flags in ([], ["--dynamic"])
    )
    rows = re.findall(r"^(\w{16}) (\w{16}) (\w) (.*)$", listing, re.MULTILINE)
    return [
        (int(at, 16), int(size, 16), kind, name.replace("(anonymous namespace)::", ""))
        for at, size, kind, name in rows
    ]


def address_of(path, wanted):
    return next(at for at, _, _, name in symbols_of(path) if name == wanted)


class Process:
    def __init__(self, child, library):
        self.id, self.library = child.pid, library
        line = child.stdout.readline()
        self.bias, self.thread_variables, self.object, self.libc = (
            int(field, 16) for field in line.split()
        )
        rows = [row.split() for row in Path(f"/proc/{self.id}/maps").read_text().splitlines()]
        self.mappings = [
            (*(int(end, 16) for end in row[0].split("-")), row[1], "".join(row[5:6]))
            for row in rows
        ]

    def words(self, begin, end):
        with Path(f"/proc/{self.id}/mem").open("rb", buffering=0) as memory:
            memory.seek(begin)
            return memoryview(memory.read((end - begin) // 8 * 8)).cast("Q")

    def variable(self, name):
        return self.bias + address_of(self.library, name)

    def word(self, address):
        return self.words(address, address + 8)[0]

    def moved(self, name):
        distance = self.word(self.variable("cling::detail::distance_moved"))
        return (self.variable(name) + distance) % 2**64

    def is_writable(self, address):
        return any(a <= address < b and "w" in access for a, b, access, _ in self.mappings)

    def writable_state(self):
        """The library's data, the main thread's part of it, and the meta-heap."""
        headers = output_of("readelf", "--segments", "--wide", self.library)
        at, size = re.findall(r"LOAD +\S+ (\S+) \S+ \S+ (\S+)", headers)[-1]
        library_end = self.bias + int(at, 16) + int(size, 16)
        state = self.moved("cling::site::sites")
        for begin, end, access, _ in self.mappings:
            if "w" in access and (self.bias <= begin < library_end or abs(begin - state) < 2**32):
                yield begin, min(end, library_end) if self.bias <= begin < library_end else end
        size = re.findall(r"TLS +\S+ \S+ \S+ \S+ (\S+)", headers)[0]
        yield self.thread_variables, self.thread_variables + int(size, 16)

    def code(self):
        """The name of each function in the process, and of each place in a vtable, by address."""
        names = {}
        for path in {path for _, _, access, path in self.mappings if "x" in access}:
            if not path.startswith("/"):
                continue
            bias = min(begin for begin, _, _, other in self.mappings if other == path)
            for at, size, kind, name in symbols_of(path):
                if kind in "tTW":
                    names[bias + at] = name
                elif name.startswith("vtable for"):
                    names.update(dict.fromkeys(range(bias + at + 8, bias + at + size, 8), name))
        return names


@pytest.fixture(scope="module")
def program(build):
    return build("gcc", "sealing.c", "-pthread", "-w")


@pytest.fixture(scope="module")
def embedding(build, lib):
    """Programs that hold the archive, by the way of linking."""
    flags = {
        "dynamic": ["-Wl,--gc-sections,-z,norelro"],
        "static": ["-static"],
        "static-pie": ["-static-pie"],
    }
    return cache(lambda how: build("gcc", "sealing.c", "-w", lib / "libcling.a", *flags[how]))


@pytest.fixture
def start(lib, program):
    @contextmanager
    def started(action, *, embedded=None, prefix=(), **variables):
        library = embedded or lib / "libcling.so"
        if not embedded:
            variables["LD_PRELOAD"] = library
        settings = [f"{name}={value}" for name, value in variables.items()]
        command = [*prefix, "env", *settings, embedded or program, action]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
            yield Process(child, library)
        assert child.returncode == 0

    return started


SEALED = [
    "cling::options",
    "cling::detail::started_mode",
    "cling::heap::block_map",
    "cling::heap::no_bin",
    "cling::os::mangling_secret",
]


@pytest.mark.parametrize("options", MODES)
def test_write_to_a_setting_faults(run, lib, program, options):
    for name in SEALED:
        result = run(program, "write", str(address_of(lib / "libcling.so", name)), options=options)
        assert (result.returncode, result.stdout) == (-signal.SIGSEGV, "read\n"), name


@pytest.mark.parametrize("how", ["dynamic", "static", "static-pie"])
def test_archive_is_sealed_too(run, embedding, how):
    path = embedding(how)
    for name in [*SEALED, "vtable for cling::pool::PoolMode"]:
        result = run(path, "write", str(address_of(path, name)), preload=False)
        assert (result.returncode, result.stdout) == (-signal.SIGSEGV, "read\n"), name


def test_library_is_bound_at_once_and_then_read_only(lib):
    listing = output_of("readelf", "--dynamic", "--segments", "--wide", lib / "libcling.so")
    assert "BIND_NOW" in listing
    assert "GNU_RELRO" in listing


@pytest.mark.parametrize("options", MODES)
def test_no_writable_word_leads_to_code(start, options):
    with start("work", CLING_OPTIONS=options) as process:
        root = process.word(process.variable("cling::heap::block_map"))
        assert not process.is_writable(root + (process.object >> 30) * 8)
        code = process.code()
        # The running mode shows that the search would know a vtable.
        mode = process.word(process.variable("cling::detail::started_mode"))
        assert code[process.word(mode)].startswith("vtable for")
        stack = process.word(process.moved("cling::scan::workspace"))
        variables = {process.bias + at: name for at, _, _, name in symbols_of(process.library)}
        found = [
            (variables.get(begin + 8 * index, hex(begin + 8 * index - process.bias)), code[word])
            for begin, end in process.writable_state()
            for index, word in enumerate(process.words(begin, end))
            if word in code and not stack <= begin + 8 * index < stack + SCAN_STACK
        ]
    assert not found, "these need CLING_SEALED or os::Mangled"


@pytest.mark.parametrize(
    "how",
    [
        {},
        {"CLING_OPTIONS": "mode=hardened"},
        {"CROWD": "1"},
        {"prefix": ["prlimit", "--as=67108864"]},
        {"prefix": ["prlimit", "--stack=1073741824000"]},
        {"prefix": ["setarch", "--addr-compat-layout"]},
        {"prefix": ["setarch", "--addr-no-randomize"]},
        {"embedded": "static"},
    ],
    ids=str,
)
def test_state_is_far_from_all_else_by_a_random_distance(start, embedding, how):
    if "embedded" in how:
        how = {"embedded": embedding(how["embedded"])}
    if subprocess.run([*how.get("prefix", []), "true"], check=False).returncode != 0:
        pytest.skip("this process may not ask for that")
    distances = []
    for _ in range(32):
        with start("idle", **how) as process:
            state = process.moved("cling::site::sites")
            known = (process.variable("cling::options"), process.libc, process.object)
            distances.append([abs(state - address) for address in known])
    for column in zip(*distances, strict=True):
        assert min(column) > 2**30
        # Each of these bits stays the same by chance once in 2**31 times.
        for bit in range(16, 34):
            assert len({distance >> bit & 1 for distance in column}) == 2


def test_threads_may_run_while_start_up_ends(start):
    for _ in range(10):
        with start("work", THREADS=1) as process:
            assert not process.is_writable(process.variable("cling::options"))


@pytest.mark.parametrize("mode", ["pool", "hardened", "quarantine"])
@pytest.mark.parametrize("refusal", [None, "1", "late"])
def test_refusal_to_seal_shows_in_the_profile(start, tmp_path, mode, refusal):
    profile = tmp_path / "profile.json"
    variables = {"REFUSE": refusal} if refusal else {}
    with start("work", CLING_OPTIONS=f"mode={mode}:profile={profile}", **variables) as process:
        assert process.is_writable(process.variable("cling::options")) == (refusal == "1")
    assert json.loads(profile.read_text())["health"]["sealed"] == (refusal is None)
