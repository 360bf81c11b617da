"""Runs the cases of this folder, each under the options that it needs."""

import re
from pathlib import Path

import pytest

NOTICE = (
    "cling: detect has no guard regions on shared memory (Linux 6.15). It checks large objects "
    "and up to 32768 live small ones; the rest have the protection of mode=pool.\n"
)
NEED_ALIASES = {
    "five_million_live_objects",
    "freed_memory_returns",
    "churn_stays_bounded",
    "first_objects_and_a_sample_are_fenced",
    "fences_keep_to_their_budget",
}


def cases_of(source):
    return re.findall(r"^CASE\((\w+)\)", Path(__file__).with_name(source).read_text(), re.MULTILINE)


def expect_success(result, stderr=""):
    assert (result.returncode, result.stdout, result.stderr) == (0, "", stderr)


@pytest.mark.parametrize(
    "case", [*cases_of("aliases.cpp"), *cases_of("fences.cpp"), *cases_of("forks.cpp")]
)
def test_detect(run, has_aliases, case):
    if not has_aliases and case in NEED_ALIASES:
        pytest.skip("the kernel has no guard regions on shared memory")
    expect_success(run("detect_cases", case), "" if has_aliases else NOTICE)


@pytest.mark.parametrize(
    "case",
    ["small_object_holds_address", "threads_trade_objects_across_scans", *cases_of("fallback.cpp")],
)
def test_fallback_works_and_says_once_what_it_covers(run, case):
    expect_success(run("detect_cases", case, old_kernel=True), NOTICE)


@pytest.mark.parametrize("case", [case for case in cases_of("samples.cpp") if "rate" in case])
def test_one_in_n_is_sampled(run, case):
    expect_success(run("detect_cases", case, options="sample=100"))


@pytest.mark.parametrize("old_kernel", [False, True])
@pytest.mark.parametrize("case", ["budget_is_fixed", "address_stays_with_its_site"])
def test_sampling(run, case, old_kernel):
    expect_success(run("detect_cases", case, options="sample=1", old_kernel=old_kernel))


def test_sampling_keeps_the_promise_of_quarantine(run):
    case = "address_waits_for_a_scan"
    expect_success(run("detect_cases", case, options="mode=quarantine:sample=1"))
