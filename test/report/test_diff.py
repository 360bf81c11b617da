import json
import re

from shop import Shop, line_of, output, report, service


def growth(*words):
    sites = json.loads(output("diff", "--json", *words))["sites"]
    return [(s["frames"][-1]["function"], s["growth_objects"], s["growth_bytes"]) for s in sites]


def test_finds_a_leak_in_two_commands(tmp_path):
    with service("cs") as running:
        old = running.capture(tmp_path / "old")
        text = output("diff", old, *running.do("ccssb").pid)
        assert growth(old, *running.pid) == [
            ("leak_buffer", 100, 409600),
            ("leak_session", 2000, 192000),
        ]
        assert growth(old, "--sort", "objects", "--top", "1", *running.pid)[0][0] == "leak_session"
        assert growth(*running.pid, old) == growth(*running.pid, *running.pid) == []
    assert re.search(rf"\+2000 .* leak_session .*{line_of('session', 'service.c')}\n", text)
    assert "refresh" not in text


def test_matches_sites_across_a_restart(tmp_path):
    with service("cccs") as first:
        old = first.capture(tmp_path / "old")
    with service("ssc") as second:
        assert growth(old, *second.pid) == [("leak_session", 1000, 96000)]


def test_sums_the_pools_of_one_site_and_ignores_ids(shop, tmp_path):
    def split(profile):
        profile["pools"] = [pool | {"id": 99 - pool["id"]} for pool in profile["pools"][::-1]]
        profile["pools"] += [pool for pool in profile["pools"] if pool["max_size"] == 48]

    old = tmp_path / "old"
    old.write_bytes(shop.profile.read_bytes())
    shop.edit(split)
    assert growth(old, shop.profile) == [("take_orders", 1000, 48000)]


def test_matches_a_type_whichever_call_came_first(shop, tmp_path):
    def keep(index):
        return lambda profile: profile.update(
            pools=[profile["pools"][0] | {"kind": "named", "name": "Node", "frames": frames[index]}]
        )

    frames = [pool["frames"][:1] for pool in json.loads(shop.profile.read_text())["pools"]]
    shop.edit(keep(0))
    old = tmp_path / "old"
    old.write_bytes(shop.profile.read_bytes())
    shop.edit(keep(1))
    assert "No site grew" in output("diff", old, shop.profile)


def test_warns_of_a_rebuilt_program(shop, tmp_path):
    old = shop.profile.rename(tmp_path / "old")
    new = Shop(shop.path, "shop_rebuilt").profile
    assert "is another build in each profile" in report("diff", old, new).stderr
