"""The shape of the shared library, which every process pays for."""

import re
from collections.abc import Callable
from pathlib import Path
from subprocess import CompletedProcess

import pytest

Run = Callable[..., CompletedProcess[str]]
PAGE = 4096


def test_library_is_too_small_for_the_kernel_to_align(run: Run, lib: Path) -> None:
    """From 2 MiB on it would, and take 9 bits from the randomness of its address and of libc's."""
    if "CMAKE_BUILD_TYPE:STRING=Release" not in (lib.parent / "CMakeCache.txt").read_text():
        pytest.skip("only a release has to be small")
    headers = run("readelf", "--segments", "--wide", lib / "libcling.so", preload=False).stdout
    address, size = re.findall(r"LOAD +\S+ (\S+) \S+ \S+ (\S+)", headers)[-1]
    assert int(address, 16) + int(size, 16) < 2**21 - PAGE


def test_small_variables_share_few_pages(run: Run, lib: Path) -> None:
    """A large variable that parts them needs CLING_SPARSE."""
    listing = run("nm", "--print-size", lib / "libcling.so", preload=False).stdout
    variables = re.findall(r"^(\w+) (\w+) [bB] (\S+)$", listing, re.MULTILINE)
    # Those of each thread have offsets for addresses.
    addresses = [int(at, 16) for at, size, _ in variables if int(size, 16) < 256]
    shared = [address for address in addresses if address > PAGE]
    assert len(shared) > 50
    assert max(shared) - min(shared) < 2 * PAGE
