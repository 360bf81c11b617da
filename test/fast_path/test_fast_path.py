"""The instructions of a cached malloc and free, which callgrind counts the same way every time."""

import os
import re
import subprocess
from pathlib import Path

import pytest

BUILD = Path(os.environ["CLING_BUILD"]).resolve()
PAIRS = 100_000


def instructions(program, shape, pairs, folder, functions):
    counts = folder / "callgrind.out"
    callgrind = ["valgrind", "--quiet", "--tool=callgrind", f"--callgrind-out-file={counts}"]
    callgrind += [f"--toggle-collect={function}" for function in functions]
    subprocess.run(
        [*callgrind, BUILD / "test/fast_path" / program, shape, str(pairs)],
        env={"PATH": os.environ["PATH"], "LD_PRELOAD": str(BUILD / "lib/libcling.so")},
        check=True,
    )
    text = counts.read_text()
    assert "libcling" in text
    return int(re.search(r"^summary: (\d+)", text, re.MULTILINE)[1])


def per_pair(program, shape, folder, functions=()):
    # The difference between two runs leaves out start-up and the first, slow calls.
    short, long = (
        instructions(program, shape, pairs, folder, functions) for pairs in (PAIRS, 2 * PAIRS)
    )
    count = (long - short) / PAIRS
    print(f"{shape}: {count:.1f} instructions for each allocation and its release")
    return count


@pytest.mark.parametrize(("shape", "limit"), [("direct", 66), ("wrapped", 96)])
def test_malloc_and_free_stay_within_budget(shape, limit, tmp_path):
    assert 10 < per_pair("fast_path_loop", shape, tmp_path, ["malloc", "free"]) <= limit


# These include the loop. The slow path would take each far past its limit.
@pytest.mark.parametrize(
    ("form", "limit"),
    [
        ("new", 85),
        ("nothrow", 100),
        ("aligned_as_usual", 100),
        ("aligned", 160),
        ("aligned_nothrow", 175),
        ("aligned_alloc", 160),
        ("realloc", 225),
    ],
)
def test_every_form_takes_the_fast_path(form, limit, tmp_path):
    assert 10 < per_pair("fast_path_forms", form, tmp_path) <= limit
