import json
import os
import resource
import subprocess

import pytest
from shop import BUILD, RELEASED, SERVICE, audit, output, report, run, service


@pytest.mark.parametrize("mode", ["pool", "hardened", "quarantine"])
def test_ordinary_program_is_protected(mode):
    with service("csb", f"mode={mode}") as running:
        result = report("audit", *running.pid)
    if "No guard regions" in result.stdout:
        pytest.skip("this kernel has no guard regions")
    assert result.returncode == 0
    for words in (f"mode {mode}", "Verdict: protected", "sites=unwind", "100% of live objects"):
        assert words in result.stdout


def test_containers_are_no_weak_spot_where_their_chains_are_cut_short(tmp_path):
    run("cling-run", "-o", f"profile={tmp_path}/forest", BUILD / "test/report/report_forest")
    answer = json.loads(output("audit", "--json", tmp_path / "forest"))
    assert answer["resolved_objects_share"] < 0.8


@pytest.mark.parametrize(
    ("letters", "options", "spot", "severity"),
    [
        ("s", "sites=none", "sites-none", "matters"),
        ("s", "sites=caller", "sites-caller", "matters"),
        ("s", "sites=none:mode=quarantine", "sites-none", "minor"),
        ("s", "mode=refcount", "not-instrumented", "matters"),
        ("s", "recover_addresses=1", "recover-addresses", "minor"),
        ("sww", "", "unresolved-wrapper", "matters"),
        ("sww", "mode=quarantine", "unresolved-wrapper", "minor"),
        ("s" * 30 + "w", "defer_learning=0", "unresolved-wrapper", "minor"),
        ("so", "", "obstacks", "matters"),
    ],
)
def test_weighs_a_weak_spot_of_a_running_process(letters, options, spot, severity):
    with service(letters, options) as running:
        status, found = audit(*running.pid)
    assert (status, found.get(spot)) == (int(severity == "matters"), severity)


def test_gives_the_share_in_resolved_pools():
    with service("sssw", "defer_learning=0") as running:
        answer = json.loads(report("audit", "--json", *running.pid).stdout)
    assert answer["resolved_objects_share"] == pytest.approx(0.75, abs=0.001)


@pytest.mark.parametrize("mode", ["quarantine", "hardened+quarantine", "detect"])
def test_sees_scans_fail_and_recover(mode, capfd):
    with service("c", f"mode={mode}") as running:

        def look():
            answer = json.loads(report("audit", "--json", *running.pid).stdout)
            (spot,) = (it for it in answer["weak_spots"] if it["id"] == "failed-scans")
            return answer, spot, output("metrics", *running.pid, "--top", "0").splitlines()

        limits = resource.prlimit(running.process.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(running.process.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
        running.do("t" * 3)
        answer, spot, series = look()
        assert (answer["status"], spot["severity"]) == (1, "matters")
        assert "could not list its mappings" in spot["evidence"]
        assert {"cling_audit_status 1", 'cling_scan_failure{id="mappings"} 1'} <= set(series)
        assert capfd.readouterr().err.count("cannot scan for pointers") == 1

        resource.prlimit(running.process.pid, resource.RLIMIT_NOFILE, limits)
        running.do("t")
        _, spot, series = look()
        assert spot["severity"] == "minor"
        assert "cling_consecutive_failed_scans 0" in series
        assert not [it for it in series if "cling_scan_failure" in it]


@pytest.mark.parametrize(
    ("mode", "health", "status", "spot"),
    [
        ("quarantine", {"guard_regions": False}, 0, "no-guard-regions"),
        ("hardened", {"guard_regions": False}, 1, "no-guard-regions"),
        ("hardened+quarantine", {"guards_missed": 5}, 1, "missed-guards"),
        ("hardened+quarantine", {"consecutive_failed_scans": 1}, 1, "failed-scans"),
        ("detect", {"unchecked_objects": 9}, 1, "unchecked-objects"),
        ("pool", {"is_process_malloc": False}, 1, "not-the-malloc"),
        ("refcount", {"failed_scans": None}, 2, "unknown-health"),
        ("later", {}, 2, "unknown-mode"),
    ],
)
def test_knows_a_mode_that_has_degraded(shop, mode, health, status, spot):
    shop.edit(lambda profile: profile.update(mode=mode, health={"failed_scans": 0} | health))
    found_status, found = audit(shop.profile)
    assert found_status == status
    assert spot in found


@pytest.mark.parametrize(("sites", "status"), [("unwind", 0), ("caller", 1), ("none", 1)])
def test_tells_the_sites_option_from_the_pools_of_an_old_profile(shop, sites, status):
    shop.record("-o", f"sites={sites}")
    shop.edit(lambda profile: profile.pop("options", None))
    assert audit(shop.profile)[0] == status


def test_cannot_tell_without_a_profile(tmp_path):
    (tmp_path / "cut").write_bytes(RELEASED.read_bytes()[:500])
    with subprocess.Popen(["true"]) as gone:
        gone.wait()
    for words in ([tmp_path / "absent"], [tmp_path / "cut"], ["--pid", str(gone.pid)]):
        result = report("audit", "--json", *words)
        assert result.returncode == json.loads(result.stdout)["status"] == 2
    assert report("audit", RELEASED, "-o", "/dev/full").returncode == 2


def test_knows_when_another_malloc_comes_first():
    preload = f"LD_PRELOAD=libc.so.6:{BUILD}/lib/libcling.so.1"
    with service("s", command=["env", preload, SERVICE]) as running:
        assert audit(*running.pid) == (1, {"not-the-malloc": "matters"})
    with service("s", command=["env", "LD_PRELOAD=", SERVICE]) as running:
        assert report("audit", *running.pid).returncode == 2


def test_gives_a_verdict_without_llvm(shop):
    command = ["/usr/bin/python3", BUILD / "bin/cling-report", "audit", shop.profile]
    environment = os.environ | {"PATH": str(shop.path.parent)}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0
    assert "comes with the llvm package" in result.stderr


def test_each_remedy_is_given_once(shop):
    shop.edit(lambda profile: profile.update(pools=profile["pools"] * 3))
    assert output("audit", shop.profile).count("Remedy:") == 2
