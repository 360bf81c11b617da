import os
import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def under_cling():
    library = Path(os.environ["CLING_BUILD"]).resolve() / "lib/libcling.so"

    def run(*command, options=""):
        environment = {
            "LD_PRELOAD": str(library),
            "CASE_ALLOCATOR": str(library),
            "CLING_OPTIONS": options,
        }
        return subprocess.run(
            command, env=environment, capture_output=True, text=True, timeout=120, check=False
        )

    return run
