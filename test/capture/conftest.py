import pytest
from subject import Subject


@pytest.fixture
def start():
    subjects = []

    def start_subject(*arguments, **keywords):
        subjects.append(Subject(*arguments, **keywords))
        return subjects[-1]

    yield start_subject
    for subject in subjects:
        subject.end()
