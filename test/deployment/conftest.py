import shutil
from functools import cache

import pytest
import roots
from releases import run, unpack


@pytest.fixture(scope="session")
def prefix_of(tmp_path_factory):
    """Gives a target's archive, unpacked."""
    return cache(lambda target: unpack(target, tmp_path_factory.mktemp("archive") / "cling"))


@pytest.fixture(scope="session")
def pristine_debian(tmp_path_factory):
    folder = tmp_path_factory.mktemp("debian")
    yield cache(lambda suite: roots.debian(suite, folder / suite))
    shutil.rmtree(folder)


@pytest.fixture
def debian(pristine_debian, tmp_path):
    """Gives a fresh root of a suite, with nothing but apt."""

    def copy(suite):
        run("cp", "-a", pristine_debian(suite).folder, tmp_path / "root")
        return roots.Root(tmp_path / "root")

    yield copy
    shutil.rmtree(tmp_path / "root", ignore_errors=True)
