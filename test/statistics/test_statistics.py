import json
import os
import random
import re
import resource
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

BUILD = Path(os.environ["CLING_BUILD"]).resolve()
SUBJECT = BUILD / "test/statistics/statistics_subject"
MODES = ["pool", "hardened", "quarantine", "refcount", "detect"]
FIGURES = ["allocations", "allocated_bytes", "live_objects", "live_bytes", "peak_bytes"]


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(options, *words, status=0, program=SUBJECT, environment=(), **arguments):
    result = subprocess.run(
        [program, *words],
        env={"CLING_OPTIONS": options, **dict(environment)},
        text=True,
        timeout=60,
        check=False,
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **arguments},
    )
    assert result.returncode == status, result.stderr
    return result


def load(path="profile"):
    return json.loads(Path(path).read_text(encoding="utf-8"))


def named_pools(path="profile"):
    return {pool["name"]: pool for pool in load(path)["pools"] if pool["kind"] == "named"}


def summary(text):
    lines = re.findall(r"^  ([a-z ]+?) +(\d+)$", text, re.MULTILINE)
    return {name.replace(" ", "_"): int(value) for name, value in lines}


@pytest.mark.parametrize("mode", [*MODES, "pool:sample=10"])
@pytest.mark.parametrize("counting", [0, 1])
def test_live_figures_are_those_of_the_objects_held(mode, counting):
    for seed in "12":
        run(f"mode={mode}:stats={counting}", "random", seed)


@pytest.mark.parametrize("options", ["", "defer_learning=0"])
def test_trimming_lowers_the_free_bytes_and_keeps_the_addresses(options):
    run(options, "trim")


def test_caller_may_know_fewer_or_more_fields():
    run("", "sizes")


def test_malloc_info_and_malloc_stats_agree():
    result = run("", "print")
    figures, xml = summary(result.stderr), ElementTree.fromstring(result.stdout)
    assert 3 << 20 <= figures["live_bytes"] < 4 << 20
    assert int(xml.find("cling").get("live")) == figures["live_bytes"]
    assert int(xml.find("system").get("size")) == figures["live_bytes"] + figures["free_bytes"]
    assert "allocations" not in figures


@pytest.mark.parametrize("mode", MODES)
def test_profile_counts_each_pool_exactly(mode):
    result = run(f"mode={mode}:profile=profile:stats=1", "pools")
    profile, pools = load(), named_pools()
    assert (profile["mode"], profile["program"]) == (mode, str(SUBJECT))
    assert pools.keys() == {"churn", "kept", "mixed", "grown"}
    churn, kept, mixed, grown = (pools[name] for name in ("churn", "kept", "mixed", "grown"))

    size = kept["allocated_bytes"] // 100
    assert 48 <= size <= 64
    assert [kept[name] for name in FIGURES] == [100, 100 * size, 30, 30 * size, 100 * size]
    assert (kept["sizes"], kept["more_sizes"]) == ([48], False)
    assert (churn["allocations"], churn["live_objects"], churn["live_bytes"]) == (80_000, 0, 0)
    assert 64 <= churn["peak_bytes"] <= 4 * 80
    assert (mixed["sizes"], mixed["more_sizes"]) == (list(range(8)), True)
    assert (mixed["min_size"], mixed["max_size"]) == (0, 19)
    assert (grown["sizes"], grown["live_objects"]) == ([16, 1 << 20], 1)

    for name in FIGURES:
        assert summary(result.stderr)[name] == profile["totals"][name]
    for name in FIGURES[:-1]:
        assert sum(pool[name] for pool in profile["pools"]) == profile["totals"][name]


def test_clings_own_allocation_is_not_counted():
    assert summary(run("stats=1", "names").stderr)["allocations"] == 0


def test_any_bytes_in_a_name_come_back():
    generator = random.Random(1)
    pieces = [
        bytes([byte]) for byte in b'\x01\n"\\a\x7f\x80\x8f\x90\xa0\xbf\xc0\xc2\xe0\xed\xf0\xf4\xff'
    ]
    pieces += [letter.encode() for letter in "é€\U0001f600"]
    names = {b"".join(generator.choices(pieces, k=generator.randint(1, 6))) for _ in range(3000)}
    run("profile=profile", "names", *names)
    assert named_pools().keys() == {name.decode(errors="surrogateescape") for name in names}


def test_profile_holds_no_other_variable():
    settings = {"USE_ZEND_ALLOC": "0", "PYTHONMALLOC": "debug", "TOKEN": "secret"}
    run("profile=profile", "names", environment=settings)
    assert load()["environment"] == ["USE_ZEND_ALLOC=0"]


def test_each_process_writes_its_own_file_in_the_first_folder():
    run("profile=100%%p-%p", "fork")
    files = list(Path().iterdir())
    assert len(files) == 8
    assert all(path.name == f"100%p-{load(path)['pid']}" for path in files)


def test_processes_that_share_a_path_leave_one_whole_profile():
    for _ in range(10):
        run("profile=profile", "fork")
        assert len(load()["pools"]) % 200 == 0


def test_second_copy_of_the_library_writes_nothing():
    preload = {"LD_PRELOAD": str(BUILD / "lib/libcling.so.1")}
    embedded = f"{SUBJECT}_embedded"
    result = run("profile=profile:stats=1", "names", "a", program=embedded, environment=preload)
    assert named_pools().keys() == {"a"}
    assert result.stderr.count("cling: statistics") == 1


def test_profile_on_demand():
    assert run("profile=last", "write", "profile").stdout == "written\n"
    assert (set(named_pools()), set(named_pools("last"))) == ({"early"}, {"early", "late"})
    assert run("profile=last", "write").stdout == "written\n"
    assert run("stats=1", "write").stdout == "Invalid argument\n"
    assert run("stats=1", "write", "absent/profile").stdout == "No such file or directory\n"
    assert run("", "write", "profile").stdout == "Operation not supported\n"


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("absent/profile", "No such file"),
        (".", "Is a directory"),
        ("/dev/full", "No space left"),
        ("pipe", "No such device"),
        ("a/" * 2040, "too long"),
        ("limited", "File too large"),
    ],
    ids=lambda text: text[:14],
)
def test_unwritable_profile_gives_a_message_and_keeps_the_status(path, reason):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))

    os.mkfifo("pipe")
    result = run(f"profile={path}", "exit", "7", status=7, preexec_fn=limit_file_size)
    assert result.stderr.startswith(f"cling: cannot write the profile {path}: ")
    assert reason in result.stderr


def test_summary_outlives_a_closed_standard_error():
    assert "live bytes" in run("stats=1", "exit", "0").stderr


def test_broken_pipe_keeps_the_status():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as broken:
        run("stats=1:profile=absent/profile", "exit", "7", status=7, stderr=broken)
