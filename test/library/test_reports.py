"""The text of error reports."""

import re
import signal

import pytest

FRAME = re.compile(r"^\s*#\d+ 0x[0-9a-f]+ in (\S+) \((\S+)\+(0x[0-9a-f]+)\)", re.MULTILINE)


@pytest.fixture(scope="module")
def misuse(build):
    return build("cc", "misuse.c", "-g", "-rdynamic")


def functions_in(report):
    return [function for function, _, _ in FRAME.findall(report)]


@pytest.mark.parametrize(
    ("how", "kind"),
    [
        ("twice", "double-free"),
        ("realloc", "double-free"),
        ("interior", "invalid-free"),
        ("foreign", "invalid-free"),
    ],
)
def test_report_gives_kind_address_and_current_stack(run, misuse, how, kind):
    result = run(misuse, how)
    assert result.returncode == -signal.SIGABRT
    (address,) = result.stdout.split()
    assert result.stderr.startswith(f"cling: {kind}: ")
    assert address in result.stderr
    assert "close_session main" in " ".join(functions_in(result.stderr))


@pytest.mark.parametrize("how", ["twice", "realloc", "interior"])
def test_report_gives_size_and_whole_site_chain(run, misuse, how):
    report = run(misuse, how).stderr
    assert re.search(r"\b48[ -]byte", report)
    assert "checked_malloc open_session" in " ".join(functions_in(report))


def test_frame_gives_module_and_offset_of_the_call(run, misuse):
    frames = {name: place for name, *place in FRAME.findall(run(misuse, "twice").stderr)}
    module, offset = frames["open_session"]
    assert module == str(misuse)
    assert run("addr2line", "-f", "-e", module, offset).stdout.startswith("open_session\n")
