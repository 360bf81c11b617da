"""The modes keep their promises with tags, signatures, SVE and pages of every size."""

import pytest

REFCOUNT = "-fplugin-arg-cling-refcount"
PLAIN = "-fno-builtin"
MODES = ["pool", "hardened", "quarantine", "refcount", "detect"]
BIG = 4 << 20


@pytest.mark.parametrize("mode", ["quarantine", "refcount"])
def test_pointer_holds_its_object_back(run, machine, mode):
    flags = REFCOUNT if mode == "refcount" else ""
    status, output = run("aarch64/roots.c", flags=flags, options=f"mode={mode}")
    assert status == 0, output
    has_every_feature = machine == "qemu-4k" or not machine.startswith("qemu")
    assert len(output.split()) == (8 if has_every_feature else 4), output


@pytest.mark.parametrize(
    ("case", "options"),
    [
        ("shared_pages_go_back", ""),
        ("calloc_wipes_locked_pages", ""),
        ("moved_ranges_stay_usable", ""),
        *(("neighbours_survive", f"mode={mode}") for mode in MODES),
        ("neighbours_survive", "recover_addresses=1:stats=1"),
        ("neighbours_survive", "sample=2:zero_on_free=1"),
        *(("calloc_gives_zeroes", f"mode={mode}") for mode in MODES),
        ("guards_have_their_share", "mode=hardened"),
        ("dead_buckets_are_revoked", "mode=quarantine"),
        ("addresses_are_recovered", "recover_addresses=1"),
        ("freed_objects_stay_guarded", "mode=detect"),
    ],
)
def test_pages(run, case, options):
    status, output = run("aarch64/pages.c", case, flags=PLAIN, options=options)
    assert status == 0, output


@pytest.mark.parametrize(
    ("options", "bug", "size", "report"),
    [
        *((f"mode={mode}", "free", 40, "invalid-free") for mode in MODES),
        ("", "realloc", BIG, "invalid-free"),
        ("mode=hardened", "overflow", BIG, "heap-overflow: write"),
        ("mode=hardened", "read", BIG, "use-after-free: read"),
        ("mode=quarantine", "write", BIG, "use-after-free: write"),
        ("mode=detect", "read", 40, "use-after-free: read"),
        ("sample=1", "write", 40, "use-after-free: write"),
    ],
)
def test_bug_through_a_tag_is_reported(run, options, bug, size, report):
    status, output = run("aarch64/bugs.c", bug, size, flags=PLAIN, options=options)
    assert status != 0
    assert f"cling: {report}" in output


@pytest.mark.newest
def test_checked_access_through_a_tag_is_reported(run):
    status, output = run("aarch64/bugs.c", "write", 40, flags=f"{PLAIN} {REFCOUNT}-check")
    assert status != 0
    assert "cling: use-after-free: write" in output


@pytest.mark.newest
@pytest.mark.parametrize(
    "instruction",
    [
        "ldp",
        "ldrsw",
        "ldr-q",
        "ldar",
        "ldapr",
        "ld1",
        "ldr-z",
        "stp",
        "str-q",
        "stlr",
        "st1",
        "str-z",
        "dc-zva",
    ],
)
def test_report_tells_a_read_from_a_write(run, instruction):
    _, output = run("aarch64/bugs.c", instruction, BIG, flags=PLAIN, options="mode=detect")
    access = "read" if instruction.startswith("ld") else "write"
    assert f"cling: use-after-free: {access}" in output
