import mmap
import os
import resource
import subprocess
from pathlib import Path

import pytest

BUILD = Path(os.environ["CLING_BUILD"]).resolve()
PROGRAMS = BUILD / "test/detect"
MADV_GUARD_INSTALL = 102


@pytest.fixture(scope="session")
def run():
    """Run a program of this folder, which links Cling. Those that abort leave no core file."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    def run_program(program, *arguments, options="mode=detect", old_kernel=False):
        launcher = [PROGRAMS / "without_guard_regions"] if old_kernel else []
        return subprocess.run(
            [*launcher, PROGRAMS / program, *map(str, arguments)],
            env={"CLING_OPTIONS": options},
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )

    return run_program


@pytest.fixture(scope="session")
def has_aliases():
    """Whether the kernel puts guard regions on shared memory. The product is not asked."""
    with mmap.mmap(-1, mmap.PAGESIZE, mmap.MAP_SHARED) as page:
        try:
            page.madvise(MADV_GUARD_INSTALL)
        except OSError:
            return False
    return True
