"""detect finds every generated kind of heap bug but those that the manual lists."""

import resource

import pytest
import score
from conftest import LIB
from kinds import CASES, name_of

LIBRARY = LIB / "libcling.so"
# A write that stays inside its object, and one that lands far from any.
UNSEEN = ("cwe122_next_member_", "_index_100000_")


@pytest.fixture(scope="module", params=score.BUILDS)
def program(request, tmp_path_factory):
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
    return score.build(tmp_path_factory.mktemp("kinds"), request.param)


def test_bugs_are_found(program):
    expected = [case for case in CASES if not any(part in name_of(case) for part in UNSEEN)]
    assert [name_of(case) for case in expected if not score.is_found(LIBRARY, program, case)] == []


@pytest.mark.parametrize("bounds", score.BOUNDS)
def test_correct_twins_are_silent(program, bounds):
    assert score.detect(LIBRARY, program, "twins", bounds) == (0, [])
