from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

import pytest
from compilers import from_release
from machine import Machine
from platforms import PLATFORMS
from short_pass import short_pass
from skips import CHANCY_LIMITS, LIMITS, REFUSALS, SKIPS


def pytest_addoption(parser):
    parser.addoption("--platform", choices=PLATFORMS, required=True)
    parser.addoption("--short", action="store_true", help="run only what CI does")
    parser.addoption("--only", action="append", metavar="GLOB", help="run only these tests")
    parser.addoption("--patience", type=int, default=300, help="seconds that a program may take")
    parser.addoption("--prefix", type=Path, help="test this unpacked archive, and build none")
    parser.addoption(
        "--own-malloc",
        action="store_true",
        help="leave Cling out and skip nothing, to see what the platform itself can do",
    )


def matches(item, globs):
    """A test's name here is its parameters alone, such as pool/isolation/via_new."""
    return any(fnmatchcase(item.callspec.id, glob) for glob in globs)


def pytest_collection_modifyitems(config, items):
    name = config.option.platform
    items[:] = [item for item in items if item.callspec.params["it"] is not None]
    if globs := config.option.only or (config.option.short and short_pass(name, PLATFORMS[name])):
        items[:] = [item for item in items if matches(item, globs)]
    if config.option.own_malloc:
        return
    refused = [(traits, f"{mode}/*", f"it refuses: {why}") for traits, mode, why in REFUSALS]
    for rows, mark in (
        (SKIPS + refused, pytest.mark.skip),
        (LIMITS, pytest.mark.xfail),
        (CHANCY_LIMITS, partial(pytest.mark.xfail, strict=False)),
    ):
        for traits, globs, reason in rows:
            for item in items if set(traits.split()) <= PLATFORMS[name].traits else []:
                if matches(item, globs.split()):
                    item.add_marker(mark(reason=reason))


def pytest_generate_tests(metafunc):
    """Each module names its tests, which may depend on the platform."""
    tests = metafunc.module.names_on(PLATFORMS[metafunc.config.option.platform])
    own = tests[metafunc.function] or {"none": None}
    metafunc.parametrize("it", own.values(), ids=list(own))


@pytest.fixture(scope="session")
def machine(pytestconfig):
    option = pytestconfig.option
    platform = PLATFORMS[option.platform]
    if option.own_malloc:
        return Machine(platform, None, option.patience)
    prefix = option.prefix or from_release(platform.target, "--prefix")
    return Machine(platform, prefix.resolve() / "lib", option.patience)
