import os
import shutil
import tempfile
from pathlib import Path

import pytest
from host import Host


def pytest_addoption(parser):
    parser.addoption("--cling-options", default="", help="the CLING_OPTIONS of every program")


@pytest.fixture
def host(request):
    # Not tmp_path: only its owner may enter it, and it is too long a place for a Unix socket.
    with tempfile.TemporaryDirectory(prefix="cling-", dir="/tmp") as name:
        folder = Path(name)
        # The account that runs the servers may have no access to the checkout.
        for file in ("bin/cling-run", "lib/libcling.so.1"):
            (folder / file).parent.mkdir()
            shutil.copy(Path(os.environ["CLING_BUILD"], file), folder / file)
        shutil.copytree(Path(__file__).parent / "programs", folder, dirs_exist_ok=True)
        with Host(folder, request.config.getoption("--cling-options")) as host:
            yield host
