import os
import shutil
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch):
    for name in ("LD_PRELOAD", "LD_LIBRARY_PATH", "CLING_OPTIONS"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def install(tmp_path):
    """Copies the launcher and the library to a folder of this name, and returns both paths."""

    def copy(name):
        copies = []
        for file in ("bin/cling-run", "lib/libcling.so.1"):
            copies.append(tmp_path / name / file)
            copies[-1].parent.mkdir(parents=True)
            shutil.copy(Path(os.environ["CLING_BUILD"], file), copies[-1])
        return copies

    return copy
