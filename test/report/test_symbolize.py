import json
import re

import pytest
from shop import Shop, line_of, report, run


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
    assert b"in ??" in original
    assert b"in ??" not in output
    assert b"BuildId" not in output
    for before, after in zip(original.splitlines(), output.splitlines(), strict=True):
        assert after.startswith(before.partition(b" in ")[0])
    assert symbolize(output) == output


@pytest.mark.parametrize("name", ["shop", 'a "shop" \\ \udcff'])
@pytest.mark.parametrize("prefix", [b"", b"Jan 01 00:00:00 host shop[7]: "])
def test_record_of_json_stays_json(tmp_path, name, prefix):
    shop = Shop(tmp_path / name)
    original = run("cling-run", "-o", "log_format=json", shop.path, "crash", text=False).stderr
    output = symbolize(prefix + original)
    assert output.startswith(prefix)
    (record,) = map(json.loads, output[len(prefix) :].splitlines())
    top = record["stack"][0]
    assert top["function"] == "main"
    assert f"{top['file']}:{top['line']}".endswith(line_of("twice"))
    assert record["site_stack"][0]["line"]
    assert record["pid"] == json.loads(original)["pid"]
    shop.path.unlink()
    assert json.loads(symbolize(original))["stack"][0]["problem"] == "the binary is missing"


def test_finds_frames_that_a_collector_has_wrapped_in_json(shop):
    lines = [json.dumps({"log": line + "\n"}) for line in shop.crash().decode().splitlines()]
    output = symbolize("\n".join(lines).encode())
    assert f"{line_of('twice')}\n" in "".join(json.loads(o)["log"] for o in output.splitlines())


def test_passes_other_json_on_untouched():
    text = b'{"kind": 1, "stack": [1, {"module": "/a", "build_id": "", "offset": "x"}]}\n{"kind":\n'
    text += b'{"a":' * 100_000
    assert symbolize(text) == text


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
    shop.install("shop")
    assert symbolize(missing) == symbolize(original)


def test_marks_lines_that_it_cannot_verify(shop):
    output = symbolize(re.sub(rb" \(BuildId: \w+\)", b"", shop.crash()))
    assert f"{line_of('twice')} [unverified".encode() in output
