"""A capture has exactly what the program holds, and costs it nothing."""

import json
import os
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from cling_report.capture import capture_process
from subject import LIBRARY, MODES, PROGRAMS, holding, holdings, pools_of, wait_for_state

LAYERS = ["defer_learning=0", "zero_on_free=1", "recover_addresses=1", "sample=3", "stats=1"]
SETTINGS = [f"mode={mode}" for mode in MODES] + LAYERS + ["mode=hardened+quarantine,sample=3"]
PLUGIN = PROGRAMS / "libcapture_plugin.so"
MB = 1_000_000


def status_of(pid, *names):
    status = Path(f"/proc/{pid}/status").read_text()
    return [int(re.search(rf"\n{name}:\s+(\d+)", status)[1]) for name in names]


@pytest.mark.parametrize("options", SETTINGS)
def test_each_site_has_its_objects_and_bytes(start, options):
    subject = start(options)
    subject.ask("fill")
    expected = subject.holdings()
    assert (expected["few"][0], expected["many"][0], expected["gone"][0]) == (10, 1000, 0)
    profile = capture_process(subject.pid)
    assert holdings(profile) == expected
    for figure in ("live_objects", "live_bytes"):
        assert profile["totals"][figure] == sum(pool[figure] for pool in profile["pools"])
    assert len({pool["id"] for pool in profile["pools"]}) == len(profile["pools"])


@pytest.mark.parametrize("name", ["linked", "fixed", "static"])
def test_any_way_of_linking(start, name):
    program = PROGRAMS / f"capture_{name}"
    subject = start(command=[program], preload="")
    subject.ask("fill")
    assert holdings(capture_process(subject.pid), program) == subject.holdings()


def test_site_keeps_its_frames_when_it_gets_a_pool(start):
    subject = start()
    subject.ask("wrapped", 10)
    [early] = pools_of(capture_process(subject.pid), "wrapped")
    assert (early["live_objects"], early["one_time_objects"], len(early["frames"])) == (10, 10, 2)
    subject.ask("wrapped", 990)
    [late] = pools_of(capture_process(subject.pid), "wrapped")
    assert (late["live_objects"], late["slot_sizes"], late["first_size"]) == (1000, [112], 100)
    assert 10 < late["one_time_objects"] < 1000
    assert (late["frames"], late["kind"]) == (early["frames"], early["kind"])
    assert late["id"] < early["id"]


def test_sites_are_those_that_a_real_program_would_learn(start):
    script = '$| = 1; %h = map { $_ => [$_, "x" x $_] } 1..200; print "\\n" while <STDIN>'

    def chains(options):
        variables = {"PERL_HASH_SEED": "1"}
        subject = start(options, ["perl", "-e", script], variables=variables)
        found, cut = Counter(), Counter()
        for pool in capture_process(subject.pid)["pools"]:
            chain = tuple(frame["offset"] for frame in pool["frames"])
            (cut if pool["kind"] == "unresolved" else found)[chain] += pool["live_objects"]
        return +found, +cut

    (deferred, cut), (learned, _) = chains("defer_learning=1"), chains("defer_learning=0")
    assert len(deferred) > 100
    assert deferred - learned == Counter()
    # The rest lead beyond their snapshots.
    for chain in learned - deferred:
        assert any(chain[: len(part)] == part for part in cut)


@pytest.mark.parametrize("mode", MODES)
def test_agrees_with_the_profile_that_counts(start, mode, tmp_path):
    script = '$| = 1; @a = map { "x" x $_ } 1..500; print "\\n" while <STDIN>'
    options = f"mode={mode},profile={tmp_path}/profile"
    variables = {"G_SLICE": "debug-blocks,always-malloc", "PYTHONMALLOC": "pymalloc"}
    subject = start(options, ["perl", "-e", script], variables=variables)
    captured = capture_process(subject.pid)
    subject.process.stdin.close()
    subject.process.stdin = None
    assert subject.process.wait(timeout=60) == 0
    own = json.loads((tmp_path / "profile").read_text())

    assert (own["source"], captured["source"]) == ("self", "process")
    for member in ("program", "pid", "mode", "options", "environment"):
        assert captured[member] == own[member]
    assert (own["options"]["mode"], own["environment"]) == (mode, ["G_SLICE=always-malloc"])
    assert captured["health"].keys() == own["health"].keys()
    assert own["health"]["is_process_malloc"] is own["health"]["sealed"] is True

    def paths(profile):
        return sorted(Path(module["path"]).resolve() for module in profile["modules"])

    def identities(profile):
        builds = [module["build_id"] for module in profile["modules"]]
        return {
            (
                pool["id"],
                pool["kind"],
                *((builds[it["module"]], it["offset"]) for it in pool["frames"]),
            )
            for pool in profile["pools"]
            if pool["live_objects"] or profile is own
        }

    assert paths(captured) == paths(own)
    # One more is for Cling's own exit handler, which is not counted.
    assert len(identities(captured) - identities(own)) <= 1 < len(identities(captured))


@pytest.mark.parametrize(
    ("mode", "holder"),
    [("pool", "free_slots"), ("quarantine", "quarantined"), ("hardened", "delayed")],
)
def test_memory_adds_up_to_rss(start, mode, holder):
    subject = start(f"mode={mode}")
    subject.ask("fill")
    subject.ask("written", 40_000)
    before = capture_process(subject.pid)["memory"]
    subject.ask("halve", "written")
    memory = capture_process(subject.pid)["memory"]
    assert memory.pop("resident") == status_of(subject.pid, "VmRSS")[0] * 1024
    assert 0 < memory["other"] < 10 * MB
    assert 0 < memory["meta"] < 10 * MB
    # The 5 MB object was never written.
    assert 20 * MB < memory["live"] < 26 * MB
    assert 20 * MB <= before["live"] - memory["live"] < 21 * MB
    assert memory[holder] > 0
    assert memory["free_slots"] + memory["quarantined"] + memory["delayed"] > 20 * MB


def test_pages_that_were_only_read_are_not_resident(start):
    if tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) < (6, 7):
        pytest.skip("this kernel cannot tell them apart")
    subject = start()
    subject.ask("fill")
    before = capture_process(subject.pid)["memory"]["live"]
    subject.ask("read", *subject.ask("list", "huge"))
    assert capture_process(subject.pid)["memory"]["live"] - before < MB


@pytest.mark.parametrize("mode", ["pool", "detect"])
def test_target_is_not_woken_and_gains_no_pages(start, mode):
    subject = start(f"mode={mode}")
    subject.ask("fill")
    # A child starts with none of its files' pages.
    [child] = subject.ask("fork")
    wait_for_state(child, "S")
    figures = ("VmRSS", "VmPTE", "voluntary_ctxt_switches", "nonvoluntary_ctxt_switches")
    before = status_of(child, *figures)
    assert holdings(capture_process(child)) == subject.holdings()
    assert status_of(child, *figures) == before


@pytest.mark.parametrize("options", [f"mode={mode}" for mode in MODES] + ["recover_addresses=1"])
def test_busy_threads_do_not_disturb_other_sites(start, options):
    subject = start(options)
    subject.ask("fill")
    expected = subject.holdings()
    for seed in range(3):
        subject.ask("churn", seed)
    for _ in range(6):
        assert holdings(capture_process(subject.pid)) == expected
    assert subject.holdings() == expected


def test_module_that_has_gone_keeps_its_name(start):
    subject = start("mode=refcount")
    assert capture_process(subject.pid)["health"]["instrumented_modules"] == 0
    for path in (PLUGIN, ""):
        subject.ask("plugin", path)
        profile = capture_process(subject.pid)
        assert holding(profile, "in_plugin", PLUGIN)[0] == 30
        [module] = [module for module in profile["modules"] if module["path"] == str(PLUGIN)]
        assert module.get("loaded", True) == bool(path) == profile["health"]["instrumented_modules"]


def test_main_thread_may_have_exited(start):
    subject = start()
    subject.ask("fill")
    subject.ask("end_thread")
    wait_for_state(subject.pid, "Z")
    assert holdings(capture_process(subject.pid)) == subject.holdings()


def test_scans_are_counted(start):
    subject = start("mode=quarantine")
    assert capture_process(subject.pid)["health"]["scans"] == 0
    subject.ask("fill")
    health = capture_process(subject.pid)["health"]
    assert health["scans"] > health["failed_scans"] == health["consecutive_failed_scans"] == 0


def test_stripped_library_under_an_odd_name(start, tmp_path):
    library = tmp_path / 'lib"\\\udcff\x01é.so'
    subprocess.run(["strip", "-o", library, LIBRARY], check=True)
    subject = start(preload=library)
    subject.ask("fill")
    profile = capture_process(subject.pid)
    assert holdings(profile) == subject.holdings()
    assert str(library) in [module["path"] for module in profile["modules"]]
