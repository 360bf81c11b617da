"""The instructions of a cached malloc and free, which callgrind counts the same way every time."""

import os
import re
import subprocess
from pathlib import Path

import pytest

BUILD = Path(os.environ["CLING_BUILD"]).resolve()
PAIRS = 100_000


def instructions(shape, pairs, folder):
    counts = folder / "callgrind.out"
    callgrind = ["valgrind", "--quiet", "--tool=callgrind", f"--callgrind-out-file={counts}"]
    callgrind += ["--toggle-collect=malloc", "--toggle-collect=free"]
    subprocess.run(
        [*callgrind, BUILD / "test/fast_path/fast_path_loop", shape, str(pairs)],
        env={"PATH": os.environ["PATH"], "LD_PRELOAD": str(BUILD / "lib/libcling.so")},
        check=True,
    )
    text = counts.read_text()
    assert "libcling" in text
    return int(re.search(r"^summary: (\d+)", text, re.MULTILINE)[1])


@pytest.mark.parametrize(("shape", "limit"), [("direct", 66), ("wrapped", 100)])
def test_malloc_and_free_stay_within_budget(shape, limit, tmp_path):
    # The difference between two runs leaves out start-up and the first, slow calls.
    short, long = (instructions(shape, pairs, tmp_path) for pairs in (PAIRS, 2 * PAIRS))
    per_pair = (long - short) / PAIRS
    print(f"{shape}: {per_pair:.1f} instructions per malloc and free")
    assert 10 < per_pair <= limit
