"""detect reports an object that is freed by the wrong function, and no correct program."""

import itertools

import pytest
from conftest import LIB, assert_reported, assert_silent, run

MISMATCH = "mismatched-free: "
SHARED = ("-shared", "-fPIC")

# Any allocation of a row may meet any of its releases, and none of another row's.
KINDS = [
    (["malloc", "realloc"], ["free", "realloc", "free_sized"]),
    (["new", "new_nothrow"], ["delete", "delete_nothrow", "delete_sized"]),
    (["new[]", "new[]_nothrow"], ["delete[]", "delete[]_nothrow", "delete[]_sized"]),
    (["new_aligned", "new_aligned_nothrow"], ["delete_aligned", "delete_sized_aligned"]),
    (["new[]_aligned", "new[]_aligned_nothrow"], ["delete[]_aligned", "delete[]_sized_aligned"]),
]
CORRECT = [pair for kind in KINDS for pair in itertools.product(*kind)]
WRONG = [
    pair
    for (allocations, _), (_, releases) in itertools.permutations(KINDS, 2)
    for pair in itertools.product(allocations, releases)
]
# The fast path of this form does not keep its alignment.
UNSEEN = [("new", "delete_aligned"), ("new_nothrow", "delete_aligned")]
OF_OPERATORS = [pair for pair in CORRECT if pair[0].startswith("new")]


@pytest.fixture(scope="module")
def compiled(build):
    return build("pairs.cpp", "-c", "-fPIC")


@pytest.fixture(scope="module")
def link(build, compiled):
    return lambda *flags: build("replacements.cpp", compiled, *flags, "-ldl")


@pytest.fixture(scope="module")
def pairs(link):
    return link()


@pytest.fixture(scope="module")
def plugin(build):
    return build("pairs.cpp", "-DLIBRARY", "-c", "-fPIC")


def test_matching_pairs_are_silent(pairs):
    more = [
        ("aligned_alloc", "free"),
        ("aligned_alloc", "free_aligned_sized"),
        ("new_counted[]", "delete_counted[]"),
    ]
    for pair in CORRECT + more:
        assert_silent(run(pairs, *pair))


def test_every_other_pair_is_reported(pairs):
    for pair in set(WRONG) - set(UNSEEN):
        assert_reported(run(pairs, *pair), MISMATCH)


@pytest.mark.parametrize(
    ("allocation", "release", "releaser", "difference"),
    [
        ("new", "free", "free", "came from new"),
        ("new_large", "realloc", "realloc", "came from new"),
        ("strdup", "delete[]", "delete[]", "came from malloc"),
        ("new_counted[]", "delete_counted", "delete", "came from new[]"),
        ("new_counted[]", "free", "free", "came from new[]"),
        ("new", "delete_missized", "delete", "is stated to have 63 bytes"),
        ("new[]", "delete[]_missized", "delete[]", "is stated to have 65 bytes"),
        ("malloc", "free_missized", "free", "is stated to have 63 bytes"),
        ("new_aligned", "delete_misaligned", "delete", "to 64, with the alignment 128"),
        ("new[]_aligned", "delete[]_misaligned", "delete[]", "to 64, with the alignment 128"),
        ("malloc", "free_aligned_sized", "free", "to 16, with the alignment 64"),
    ],
)
def test_report_says_what_differs(pairs, allocation, release, releaser, difference):
    result = run(pairs, allocation, release)
    assert_reported(result, f"{MISMATCH}{releaser} of the ")
    assert f"{difference}\n" in result.stderr
    assert "allocated" in result.stderr


def test_first_allocation_of_the_process_has_its_family(build):
    early = build("first_array.c", LIB / "libcling.so", f"-Wl,-rpath,{LIB}")
    assert_silent(run(early))
    assert_reported(run(early, "wrong"), MISMATCH)


def test_check_of_sizes_can_be_turned_off(pairs):
    options = "mode=detect:check_sizes=0"
    assert_silent(run(pairs, "new", "delete_missized", options=options))
    assert_silent(run(pairs, "new_aligned", "delete", options=options))
    assert_reported(run(pairs, "new", "free", options=options), MISMATCH)


@pytest.mark.parametrize("options", ["", "sample=1", "mode=hardened", "mode=quarantine"])
def test_other_modes_let_families_mix(pairs, options):
    assert_silent(run(pairs, "new[]", "free", options=options))


def test_functions_of_other_allocators_mix_with_any(pairs):
    for pair in [
        *itertools.product(["mallocx", "tc_malloc", "tc_new"], ["free", "delete", "delete[]"]),
        *itertools.product(["new", "new[]"], ["dallocx", "sdallocx", "rallocx", "tc_delete"]),
    ]:
        assert_silent(run(pairs, *pair))


@pytest.mark.parametrize(
    "which", ["NEW", "DELETE", "NEW_ARRAY", "DELETE_ARRAY", "NOTHROW", "SIZED"]
)
def test_program_may_replace_some_operators(link, which):
    program = link(f"-D{which}")
    for pair in OF_OPERATORS:
        assert_silent(run(program, *pair))


@pytest.mark.parametrize("flags", [[], ["-static-libstdc++"]])
def test_program_with_the_archive_may_replace_some_operators(link, flags):
    program = link("-DSIZED", LIB / "libcling.a", *flags)
    assert_silent(run(program, "new", "delete_sized", preload=()))


def test_program_with_the_archive_is_checked(link):
    assert_reported(run(link(LIB / "libcling.a"), "new", "free", preload=()), MISMATCH)


def assert_objects_may_cross(program, *plugin):
    for allocation, release in ("new", "delete_sized"), ("new[]", "delete[]"):
        assert_silent(run(program, f"plugin_{allocation}", release, *plugin))
        assert_silent(run(program, allocation, f"plugin_{release}", *plugin))


@pytest.mark.parametrize(
    "flags",
    [
        ["-static-libstdc++", "-Wl,--exclude-libs,ALL", "-s"],
        ["-DNEW", "-DDELETE", "-DSIZED", "-Wl,-Bsymbolic"],
    ],
)
def test_library_may_have_operators_of_its_own(build, pairs, plugin, flags):
    library = build("replacements.cpp", plugin, *SHARED, *flags)
    assert_objects_may_cross(pairs, library)
    assert_silent(run(pairs, "plugin_new", "delete", library, "flat", "close"))
    if "-static-libstdc++" in flags:
        assert_reported(run(pairs, "new[]", "delete", library), MISMATCH)


def test_library_may_bind_to_the_operators_of_the_cxx_library(build, link, pairs, plugin):
    library = build("replacements.cpp", plugin, *SHARED)
    assert_objects_may_cross(pairs, library, "deep")
    assert_objects_may_cross(link("-static-libstdc++"), library)
    assert_reported(run(pairs, "plugin_new", "free", library), MISMATCH)
