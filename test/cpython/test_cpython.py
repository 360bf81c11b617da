"""CPython's own tests give the same results under Cling as under glibc. None uses the network."""

import os
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

LIBRARY = Path(os.environ["CLING_BUILD"]).resolve() / "lib/libcling.so"

MODULES = [
    "test_thread",
    "test_threading",
    "test_threading_local",
    "test_fork1",
    "test_wait4",
    "test_subprocess",
    "test_ctypes",
]
SLICES = {
    "threads": "test_thread test_threading_local",
    "fork": "test_threading --match *fork*",
    "subprocess": "test_subprocess --match test_preexec* --match test_communicate_std*",
    "ctypes": "test_ctypes",
}


def outcomes(arguments, folder, variables):
    folder.mkdir()
    report = folder / "report.xml"
    run = subprocess.run(
        ["/usr/bin/python3", "-m", "test", "--junit-xml", report, *arguments],
        env={"PATH": "/usr/bin:/bin", "HOME": str(folder), "PYTHONMALLOC": "malloc", **variables},
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    assert report.exists(), run.stdout + run.stderr
    return {
        case.get("name"): {child.tag for child in case} & {"skipped", "failure", "error"}
        for case in ElementTree.parse(report).iter("testcase")
    }


def expect_same_results(arguments, folder):
    expected = outcomes(arguments, folder / "glibc", {})
    assert set() in expected.values(), "no test passes even under glibc"
    assert outcomes(arguments, folder / "cling", {"LD_PRELOAD": str(LIBRARY)}) == expected
    print(f"{len(expected)} tests, of which {list(expected.values()).count(set())} pass")


@pytest.fixture(autouse=True)
def library_exists():
    assert LIBRARY.exists()


@pytest.mark.parametrize("name", SLICES)
def test_slice(name, tmp_path):
    expect_same_results(SLICES[name].split(), tmp_path)


@pytest.mark.parametrize("module", MODULES)
def test_whole_module(module, tmp_path):
    expect_same_results([module], tmp_path)
