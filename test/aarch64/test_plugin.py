"""The plugin's own programs pass on aarch64. Its IR is tested in test/plugin and test/refcount."""

import json
import os
import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.newest


@pytest.mark.parametrize("flags", ["-O0", "-O2 -flto"])
def test_pools_stay_apart(run, flags):
    flags += " -fplugin-arg-cling-wrapper=other_wrapper -ffunction-sections -Wl,--icf=all"
    assert run("plugin/run/isolation.c plugin/inputs/other_file.c", flags=flags) == (0, "")


@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -flto=thin -Wl,--gc-sections -s"])
def test_marks_name_the_pools_of_wrappers(run, flags):
    source = "plugin/run/wrapper_names.c"
    profile = Path(os.environ["CLING_BUILD"]).resolve() / "test/aarch64/profile.json"
    profile.unlink(missing_ok=True)
    flags += " -fplugin-arg-cling-wrapper=named_malloc"
    sources = f"{source} plugin/inputs/wrappers.c"
    assert run(sources, flags=flags, options=f"profile={profile}") == (0, "")
    pools = json.loads(profile.read_text())["pools"]
    found = {(str(size), pool["name"]) for pool in pools for size in pool["sizes"]}
    text = (Path(__file__).parents[1] / source).read_text()
    expected = set(re.findall(r"CHECK.*?(\d+) '([^{\n]*)'", text))
    assert len(expected) > 10
    assert expected <= found


@pytest.mark.parametrize("program", ["stores.c", "release.c", "threads.c"])
def test_references_are_counted(run, program):
    assert run(f"refcount/run/{program}", 3, flags="-fplugin-arg-cling-refcount") == (0, "")
