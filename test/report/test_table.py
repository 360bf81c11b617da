import json
import os
import random
import re

import pytest
from shop import Shop, line_of, report, run


def table(shop, *words):
    result = report("table", shop.profile, *words)
    assert result.returncode == 0, result.stderr
    return result


def assert_rejected(path, reason):
    result = report("table", path)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith(f"cling-report: {path}")
    assert reason in result.stderr
    assert result.stderr.count("\n") == 1


def test_gives_the_site_first_then_its_wrappers_and_inlined_calls(shop):
    result = table(shop)
    for figures, site, via in [
        ("1000 +1000 +48", f"take_orders .*{line_of('orders')}", f"new_order .*{line_of('order')}"),
        ("1 +1 +200", f"add_customer .*{line_of('customer')}", f"checked.*{line_of('checked')}"),
    ]:
        assert re.search(f" {figures} +{site}\n +via {via}\n", result.stdout)
    assert result.stderr == ""


def test_sorts_and_cuts(shop):
    assert "grow_arena" in table(shop, "--top", "1").stdout
    busiest = table(shop, "--top", "1", "--sort", "allocations").stdout
    assert "take_orders" in busiest
    assert "grow_arena" not in busiest
    assert "more pools" in busiest


def test_names_only_the_weak_spots(shop):
    assert re.findall("weak spot: (.*)", table(shop).stdout) == [
        "big chunks that suggest a custom allocator",
        "many sizes through an unresolved wrapper",
    ]
    shop.record("-o", "sites=none")
    assert "weak spot: one pool for every site" in table(shop).stdout


@pytest.mark.parametrize(
    ("kind", "sizes", "is_weak"),
    [
        ("chain", [24, 40, 64, 104], True),
        ("chain", [24, 48, 72, 240], False),
        ("chain", [3, 17, 24, 40], False),
        ("chain", [608, 736, 864, 8800], False),
        ("named", [24, 40, 64, 104], False),
        ("unresolved", [24], False),
        ("overflow", [24], True),
    ],
    ids=["types", "arrays", "strings", "buffer", "named", "one size", "overflow"],
)
def test_judges_a_pool_by_its_kind_and_sizes(shop, kind, sizes, is_weak):
    def keep_one_pool(profile):
        small = min(profile["pools"], key=lambda pool: pool["max_size"])
        profile["pools"] = [small | {"kind": kind, "sizes": sizes, "max_size": max(sizes)}]

    shop.edit(keep_one_pool)
    assert ("weak spot" in table(shop).stdout) == is_weak


def test_tells_generated_code_from_the_limit_on_pools(shop):
    def share_one_pool(profile):
        shared = {"kind": "overflow", "name": "generated code", "frames": []}
        profile["pools"] = [profile["pools"][0] | shared]

    shop.edit(share_one_pool)
    assert re.findall("weak spot: (.*)", table(shop).stdout) == ["pool that generated code shares"]


@pytest.mark.parametrize(("setting", "advised"), [("pymalloc", True), ("malloc", False)])
def test_advises_python_to_use_malloc_unless_it_does(tmp_path, setting, advised):
    profile = tmp_path / "profile.json"
    command = ["-o", f"profile={profile}", "/usr/bin/python3", "-Sc", "pass"]
    run("cling-run", *command, env={"PYTHONMALLOC": setting})
    assert ("Run with PYTHONMALLOC=malloc" in report("table", profile).stdout) == advised


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda shop: shop.path.unlink(), "is missing"),
        (lambda shop: shop.install("shop_rebuilt"), "was rebuilt"),
        (lambda shop: shop.install("shop_anonymous"), "was rebuilt"),
        (lambda shop: shop.path.write_text("text"), "cannot be read"),
        (lambda shop: Shop(shop.path, "shop_anonymous"), "has no build ID"),
    ],
)
def test_gives_no_lines_from_another_binary(shop, change, reason):
    change(shop)
    result = table(shop)
    assert f"{shop.path} {reason}" in result.stderr
    assert "(shop+0x" in result.stdout
    assert "shop.c" not in result.stdout


def test_finds_the_right_build_in_another_folder(shop, tmp_path):
    (tmp_path / "old").mkdir()
    shop.path.rename(tmp_path / "old/shop")
    shop.install("shop_rebuilt")
    assert line_of("arena") in table(shop, "--binaries", tmp_path / "old").stdout


def test_reads_a_program_at_a_fixed_address(tmp_path):
    assert line_of("arena") in table(Shop(tmp_path / "shop", "shop_rebuilt")).stdout


def test_any_path_stays_text(tmp_path):
    shop = Shop(tmp_path / os.fsdecode(b'-a "b" \\ $(c)\n\x1b[2J\xc3\xa9\xff'))
    output = table(shop).stdout
    assert line_of("arena") in output
    assert '-a "b" \\ $(c)\\n\\x1b[2Jé\\udcff' in output


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_reads_a_profile_that_an_editor_saved(shop, encoding):
    expected = table(shop).stdout
    document = json.loads(shop.profile.read_text()) | {"later addition": 1}
    text = json.dumps(document, indent=2, sort_keys=True)
    shop.profile.write_text(text, encoding=encoding, newline="\r\n")
    assert table(shop).stdout == expected


def test_rejects_a_truncated_profile(shop):
    whole = shop.profile.read_bytes().rstrip()
    for length in [*random.Random(1).sample(range(40, len(whole)), 4), len(whole) - 1]:
        shop.profile.write_bytes(whole[:length])
        assert_rejected(shop.profile, "truncated")


@pytest.mark.parametrize(
    "content", [b"", b"[]", b'{"version": 1}', b"\x7fELF\xff\xfe", b"a,b\n1,2\n", b"[" * 9999]
)
def test_rejects_a_foreign_file(tmp_path, content):
    (tmp_path / "file").write_bytes(content)
    assert_rejected(tmp_path / "file", "not a Cling profile")


def test_rejects_what_it_cannot_or_should_not_read(tmp_path):
    assert_rejected(tmp_path / "absent", "No such file")
    assert_rejected(tmp_path, "Is a directory")
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(2 << 30)
    assert_rejected(tmp_path / "huge", "1 GiB")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda profile: profile.update(version=2), "format version 2"),
        (lambda profile: profile.pop("totals"), "totals is missing"),
        (lambda profile: profile["pools"][1].update(live_bytes="7"), "pools[1].live_bytes is not"),
        (lambda profile: profile["pools"][0].update(sizes=[-1]), "pools[0].sizes[0] is -1"),
        (lambda profile: profile.update(modules=[]), "pools[0].frames[0].module"),
    ],
)
def test_names_the_damaged_field(shop, change, reason):
    shop.edit(change)
    assert_rejected(shop.profile, reason)
