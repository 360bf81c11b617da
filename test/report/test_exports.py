"""The real readers open what pprof and metrics write."""

import re
import subprocess

from shop import HOSTILE, RELEASED, line_of, output, service

# Debian's comes with pprof built, and later releases take half a minute to build it.
GO = "/usr/bin/go"


def pprof(folder, source, *flags):
    output("pprof", *source, "-o", folder / "heap.pb.gz")
    command = [GO, "tool", "pprof", "-unit=B", "-nodefraction=0", *flags, folder / "heap.pb.gz"]
    environment = {"HOME": folder, "PATH": "/usr/bin"}
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def metrics(*words):
    text = output("metrics", *words)
    check = ["promtool", "check", "metrics"]
    result = subprocess.run(check, input=text, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout + result.stderr) == (0, "")
    samples = [line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#")]
    series = {name: float(value) for name, value in samples}
    assert len(series) == len(samples)
    assert all(name.startswith("cling_") for name in series)
    return series


def name_pools(profile):
    profile["program"] = HOSTILE
    # The first two come out the same once they are escaped.
    for pool, name in zip(profile["pools"], ["a\n", "a\\n", HOSTILE, "(other)"], strict=True):
        pool.update(name=name, frames=[], live_bytes=16)


def test_pprof_has_stacks_lines_and_counts(shop, tmp_path):
    source = [shop.profile]
    top = pprof(tmp_path, source, "-top")
    assert "Type: inuse_space" in top.stdout
    assert re.search(r"^ *2097152B .* grow_arena$", top.stdout, re.MULTILINE)
    traces = pprof(tmp_path, source, "-traces").stdout
    assert re.search(r"48000B +new_order \(inline\)\n +take_orders\n", traces)
    line = line_of("arena").partition(":")[2]
    listing = pprof(tmp_path, source, "-list=grow_arena").stdout
    assert re.search(rf"2097152B +{line}: +kept = malloc", listing)
    allocations = pprof(tmp_path, source, "-top", "-sample_index=alloc_objects").stdout
    assert re.search(r"^ *16B? .* deep_wrapper$", allocations, re.MULTILINE)


def test_pprof_of_a_capture_has_only_what_is_in_use(tmp_path):
    with service("ss") as running:
        objects = pprof(tmp_path, running.pid, "-top", "-inuse_objects")
        assert re.search(r"^ *2000B? .* leak_session$", objects.stdout, re.MULTILINE)
        assert pprof(tmp_path, running.pid, "-top", "-alloc_space").returncode != 0


def test_pprof_needs_neither_binaries_nor_frames(shop, tmp_path):
    assert "shop+0x" in pprof(tmp_path, [RELEASED], "-top").stdout
    shop.edit(name_pools)
    assert "\\x1b[2J}{,é\\udcff" in pprof(tmp_path, [shop.profile], "-top").stdout


def test_metrics_of_a_capture_add_up_within_a_bound():
    with service("csb") as running:
        series = metrics(*running.pid, "--top", "2")
    sites = {name: value for name, value in series.items() if "site_live_bytes" in name}
    assert list(sites.values())[:2] == [409600, 96000]
    assert line_of("buffer", "service.c") in next(iter(sites))
    assert len(sites) == 3
    assert sum(sites.values()) == series["cling_live_bytes"]
    assert series['cling_memory_bytes{use="meta"}'] > 0
    assert series["cling_audit_status"] == 0
    assert "cling_allocations_total" not in series


def test_metrics_leave_out_what_an_old_profile_lacks():
    series = metrics(RELEASED, "--top", "0")
    assert series["cling_allocations_total"] == 1025
    assert not [name for name in series if re.search("resident|memory|scans", name)]


def test_metrics_escape_any_name(shop):
    shop.edit(name_pools)
    series = metrics(shop.profile, "--label", 'unit=a"b')
    assert series['cling_site_live_bytes{unit="a\\"b",site="a\\\\n"}'] == 32
