"""Each folder of lib/ includes only itself and the folders above it."""

import re
from pathlib import Path

import pytest

LIB = Path(__file__).resolve().parents[2] / "lib"
LAYERS = ["os", "support", "site", "report", "heap", "scan", "guard", "modes", "leaks", "api"]
FOLDERS = sorted(path.name for path in LIB.iterdir() if path.is_dir())


def included_layers(source):
    for name in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', source.read_text(), re.MULTILINE):
        for header in (source.parent / name).resolve(), (LIB / name).resolve():
            if header.is_file() and LIB in header.parents:
                yield name, header.relative_to(LIB).parts[0]


def test_every_folder_is_a_layer():
    assert FOLDERS
    assert set(FOLDERS) <= set(LAYERS)


@pytest.mark.parametrize("layer", FOLDERS)
def test_layer_includes_nothing_below_it(layer):
    allowed = LAYERS[: LAYERS.index(layer) + 1]
    sources = [path for path in (LIB / layer).rglob("*") if path.is_file()]
    offences = [
        f"{source.relative_to(LIB)} includes {name}"
        for source in sources
        for name, included in included_layers(source)
        if included not in allowed
    ]
    assert offences == []


def test_only_the_seam_asks_which_platform_it_is():
    asking = re.compile(r"^\s*#\s*(el)?if.*__(x86_64|aarch64|GLIBC)__", re.MULTILINE)
    sources = [path for path in LIB.rglob("*") if path.suffix in (".h", ".cpp")]
    assert [path for path in sources if asking.search(path.read_text())] == [LIB / "os/platform.h"]
