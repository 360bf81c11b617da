import re

import pytest
from shop import Shop, line_of, report


def symbolize(text):
    result = report("symbolize", input=text, text=False)
    assert result.returncode == 0
    return result.stdout


@pytest.mark.parametrize("name", ["shop", "my shop (old+0x1)", "läden"])
def test_adds_lines_to_the_site_and_the_stack(tmp_path, name):
    original = Shop(tmp_path / name).crash()
    assert original.startswith(b"cling: double-free: ")
    output = symbolize(original)
    for function, comment in [("add_customer", "customer"), ("main", "twice")]:
        assert re.search(f" {function} \\S.*{line_of(comment)}\n", output.decode())
    for before, after in zip(original.splitlines(), output.splitlines(), strict=True):
        assert after.startswith(before)


def test_finds_frames_inside_a_log(shop):
    lines = shop.crash().splitlines()
    log = b"".join(b"Jan 01 00:00:00 host shop[7]: " + line + b"\r\n" for line in lines)
    assert f"{line_of('twice')}\r\n".encode() in symbolize(log)


def test_passes_other_text_on_untouched():
    text = b"\xff\x00 #1 0x10 in f\r\n    #0 0x10 in ?? (??+0x10)\n" + b"#1 0x1 in (" * 50_000
    assert symbolize(text) == text


def test_gives_no_lines_from_another_binary(shop):
    original = shop.crash()
    shop.install("shop_rebuilt")
    rebuilt = symbolize(original)
    shop.path.unlink()
    missing = symbolize(original)
    assert b"the binary was rebuilt" in rebuilt
    assert b"the binary is missing" in missing
    assert b"shop.c" not in rebuilt + missing


def test_marks_lines_that_it_cannot_verify(shop):
    output = symbolize(re.sub(rb" \(BuildId: \w+\)", b"", shop.crash()))
    assert f"{line_of('twice')} [unverified".encode() in output
