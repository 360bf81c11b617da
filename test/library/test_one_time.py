"""A call's first objects have addresses that are never reused, and the site of its later ones."""

import re
import signal
from collections.abc import Callable
from pathlib import Path
from subprocess import CompletedProcess

import pytest

Run = Callable[..., CompletedProcess[str]]

INCLUDE = Path(__file__).resolve().parents[2] / "include"
BUILDS = {
    "O2": ["-O2"],
    "O0": ["-O0"],
    "frame_pointers": ["-O2", "-fno-omit-frame-pointer"],
    "no_pie": ["-O2", "-fno-pie", "-no-pie"],
    "archive": ["-O2"],
}
PROMISES = {
    "first_objects": "they are zero, never overlap and make no pool",
    "busy_call": "a call that goes on allocating reuses its addresses",
    "few_objects": "the supply ends after so many objects",
    "few_bytes": "the supply ends after so many bytes",
    "one_wrapper": "each caller has one pool, from its first object on",
    "two_wrappers": "each caller has one pool, from its first object on",
    "three_wrappers": "each caller has one pool, from its first object on",
    "deep_chain": "callers beyond the snapshot stay apart after a realloc",
    "pages_go_back": "a trim leaves only the pages of live objects",
    "threads": "threads that allocate, trim and fork keep their objects",
    "unloading": "sites are learned at once while a module could be unloaded",
    "coroutine": "a snapshot reads no further than its stack, and outlives it",
    "few_large_objects": "they do not cost a small process a large chunk",
    "locked": "no large chunk is locked",
    "address_limit": "errno is set only when allocation fails",
}


@pytest.fixture(scope="module", params=BUILDS)
def program(request: pytest.FixtureRequest, build: Callable[..., Path], lib: Path) -> Path:
    library = lib / ("libcling.a" if request.param == "archive" else "libcling.so")
    flags = ["-fno-optimize-sibling-calls", "-rdynamic", "-w", f"-I{INCLUDE}", f"-Wl,-rpath,{lib}"]
    return build("cc", "one_time.c", *BUILDS[request.param], *flags, library)


@pytest.mark.parametrize("scenario", PROMISES)
def test_promise_holds(run: Run, program: Path, scenario: str) -> None:
    result = run(program, scenario, preload=False)
    assert (result.returncode, result.stderr) == (0, ""), PROMISES[scenario]


@pytest.mark.parametrize("options", ["defer_learning=0", "stats=1", "zero_on_free=1"])
def test_option_has_sites_learned_at_once(run: Run, program: Path, options: str) -> None:
    result = run(program, "first_objects", options=options, preload=False)
    assert "stats().pools == pools" in result.stderr


@pytest.mark.parametrize(
    ("scenario", "kind"),
    [
        ("free_twice", "double-free"),
        ("realloc_freed", "double-free"),
        ("size_of_freed", "use-after-free"),
        ("free_inside", "invalid-free"),
        ("realloc_inside", "invalid-free"),
        ("free_after_move", "double-free"),
        ("free_moved_twice", "double-free"),
    ],
)
def test_report_names_the_whole_chain(run: Run, program: Path, scenario: str, kind: str) -> None:
    result = run(program, scenario, preload=False)
    assert result.returncode == -signal.SIGABRT
    assert result.stderr.startswith(f"cling: {kind}: ")
    site = re.search(r"allocated by site \d+:\n((?: +#.*\n)+)", result.stderr)
    assert site
    assert re.findall(r" in (\w+)", site[1]) == ["wrap1", "wrap2", "wrap3", "first_caller"]


def test_an_address_that_is_not_handed_out_yet_cannot_be_freed(run: Run, program: Path) -> None:
    result = run(program, "free_beyond", preload=False)
    assert result.returncode == -signal.SIGABRT
    assert result.stderr.startswith("cling: invalid-free: ")
