"""CLING_OPTIONS, as a user meets it."""

import re

import pytest

DOCUMENTED = "mode sites zero_on_free sample guard_percent recover_addresses report_dangling"
DOCUMENTED += " stats profile"


@pytest.fixture(scope="module")
def two_sites(build):
    return build("cc", "two_sites.c")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (None, "apart apart"),
        ("", "apart apart"),
        ("sites=unwind", "apart apart"),
        ("sites=caller", "apart shared"),
        ("sites=none", "shared shared"),
        ("SITES=None", "shared shared"),
        ("sites='none'", "shared shared"),
        ("stats=0:sites=caller", "apart shared"),
        ("stats=off,sites=caller", "apart shared"),
        ("stats=No sites=caller", "apart shared"),
    ],
)
def test_sites_option_selects_the_variant(run, two_sites, options, expected):
    result = run(two_sites, options=options)
    assert (result.stdout.strip(), result.stderr) == (expected, "")


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ("mdoe=hardened", "mdoe"),
        ("mode=hardend", "hardend"),
        ("mode=", "mode"),
        ("mode", "mode"),
        ("stats=2", "stats"),
        ("sample=-1", "sample"),
        ("sample=10x", "sample"),
        ("sample=99999999999999999999999", "sample"),
        ("guard_percent=101", "guard_percent"),
        ("profile='unclosed", "profile"),
        ("stats=0:typo=1", "typo"),
    ],
)
def test_bad_option_ends_the_process_before_main(run, options, named):
    result = run("echo", "main ran", options=options)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith("cling: ")
    assert named in result.stderr.splitlines()[0]


def test_bad_option_stops_a_program_that_never_allocates(run):
    assert run("true", options="typo=1").returncode == 1


def test_help_lists_every_option(run):
    result = run("true", options="help=1")
    assert set(DOCUMENTED.split()) <= set(re.findall(r"\w+", result.stdout + result.stderr))


def test_variable_overrides_the_programs_defaults_name_by_name(run, build):
    program = build("cc", "two_sites.c", '-DDEFAULTS="sites=none"', "-rdynamic")
    assert run(program).stdout == "shared shared\n"
    assert run(program, options="stats=0").stdout == "shared shared\n"
    assert run(program, options="sites=caller").stdout == "apart shared\n"
