import sys

import pytest
from subject import BUILD, Subject

sys.path.insert(0, str(BUILD / "share/cling-malloc"))


@pytest.fixture
def start():
    subjects = []

    def start_subject(*arguments, **keywords):
        subjects.append(Subject(*arguments, **keywords))
        return subjects[-1]

    yield start_subject
    for subject in subjects:
        subject.end()
