"""tools/check ends with the cases that failed, and why."""

import subprocess
from pathlib import Path

LIST_FAILURES = Path(__file__).resolve().parents[2] / "tools/list-failures"
FILES = {
    "CTestTestfile.cmake": """
        add_test(suite /usr/bin/python3 -B -m pytest -q -rs -p no:cacheprovider cases.py)
        add_test(units sh -c "cat units.txt; false")
        add_test(plain sh -c "echo 9 MiB are resident; false")
        add_test(absent ./absent)
        add_test(good true)
        add_test(left_out sh -c "exit 77")
        set_tests_properties(left_out PROPERTIES SKIP_RETURN_CODE 77)
    """,
    "cases.py": """
import pytest
@pytest.mark.parametrize("size", range(20))
def test_size(size):
    assert size == -1
""",
    "units.txt": """
[ RUN      ] Heap.Works
[       OK ] Heap.Works (0 ms)
[ RUN      ] Heap.Grows
heap_test.cpp:7: Failure
Expected: (size) > (0), actual: 0 vs 0
[  FAILED  ] Heap.Grows (0 ms)
""",
}


def test_each_failed_test_is_named_with_its_cause(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    results = tmp_path / "results.xml"
    subprocess.run(["ctest", "--output-junit", results], cwd=tmp_path, check=False)
    absent, plain, first, *_, units, rest = subprocess.check_output(
        [LIST_FAILURES, results], text=True
    ).splitlines()
    assert absent.startswith("FAILED absent: ")
    assert plain == "FAILED plain: 9 MiB are resident"
    assert first == "FAILED suite test_size[0]: assert 0 == -1"
    assert units.endswith(
        "Heap.Grows: heap_test.cpp:7: Failure Expected: (size) > (0), actual: 0 vs 0"
    )
    assert rest == "... and 7 more"
