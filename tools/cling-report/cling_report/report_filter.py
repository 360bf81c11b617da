"""Add files and lines to the frames of an error report, and pass all other text on untouched."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any

from .profile import Frame, Module
from .symbolizer import Source, Symbolizer
from .text import printable

# Not anchored, since a log puts its own words around each line. A function's name may hold
# parentheses, but none that opens a path; a path may hold anything. ?? is generated code.
FRAME = re.compile(
    rb"(?P<start>#\d+ 0x[0-9a-f]+ )(?:in (?P<function>.*?) )?"
    rb"(?P<place>\((?P<path>\.{0,2}/.*|[^()?]+)\+0x(?P<offset>[0-9a-f]{1,16})\))"
    rb"(?: \(BuildId: (?P<build_id>\w+)\))?"
)
# Far above any frame. The pattern's cost grows with the square of a line's length.
LONGEST_FRAME_LINE = 16 << 10


def _frame(match: re.Match[bytes]) -> Frame:
    build_id = match["build_id"].decode().replace("none", "") if match["build_id"] else None
    return Frame(Module(os.fsdecode(match["path"]), build_id), int(match["offset"], 16))


def _annotation(frame: Frame, symbolizer: Symbolizer) -> str:
    sources = symbolizer.sources(frame)
    assert frame.module
    if problem := symbolizer.problems.get(frame.module):
        return f" [no lines: the binary {problem}]"
    places = [f"{source.function} {source.position}".strip() for source in sources]
    if not any(source.line for source in sources):
        places.append("[no debug information]")
        return " " + " ".join(places)
    unverified = " [unverified: the frame has no build ID]" * (frame.module.build_id is None)
    return " " + ", inlined in ".join(places) + unverified


def _symbolize_text(line: bytes, symbolizer: Symbolizer) -> bytes:
    match = FRAME.search(line) if len(line) <= LONGEST_FRAME_LINE else None
    if not match:
        return line
    rest = line[match.end() :]
    rest = re.sub(rb"^ \[no lines: .*\]", b"", rest)
    if not match["build_id"] and rest.strip():
        # It has been here before.
        return line
    frame = _frame(match)
    annotation = printable(_annotation(frame, symbolizer)).encode()
    if frame.module in symbolizer.problems:
        # It keeps all that another try needs.
        return line[: match.end()] + annotation + rest
    is_name_spare = match["function"] in (None, b"??") or symbolizer.sources(frame)
    name = b"" if is_name_spare else b"in " + match["function"] + b" "
    return line[: match.end("start")] + name + match["place"] + annotation + rest


def _source_members(source: Source) -> dict[str, Any]:
    members = {"function": source.function, "file": source.file, "line": source.line}
    return {name: value for name, value in members.items() if value}


def _symbolize_record(record: dict[str, Any], symbolizer: Symbolizer) -> None:
    entries = [
        (entry, Frame(Module(entry["module"], entry["build_id"]), int(entry["offset"], 16)))
        for stack in record.values()
        if isinstance(stack, list)
        for entry in stack
        if isinstance(entry, dict)
        and all(isinstance(entry.get(name), str) for name in ("module", "build_id", "offset"))
        and re.fullmatch("0x[0-9a-f]{1,16}", entry["offset"])
    ]
    symbolizer.prepare(frame for _, frame in entries)
    for entry, frame in entries:
        assert frame.module
        entry.pop("problem", None)
        if problem := symbolizer.problems.get(frame.module):
            entry["problem"] = f"the binary {problem}"
        elif sources := symbolizer.sources(frame):
            entry.update(_source_members(sources[0]))
            if sources[1:]:
                entry["inlined_in"] = [_source_members(source) for source in sources[1:]]


def _symbolize_json(line: bytes, symbolizer: Symbolizer) -> bytes | None:
    """None unless the line ends with a JSON object: a record, or a log collector's wrapping."""
    start = max(line.find(b'{"kind":'), 0)
    body = line[start:].rstrip()
    try:
        record = json.loads(body) if body.startswith(b"{") else None
    except (ValueError, RecursionError):
        record = None
    if record is None:
        return None
    before = json.dumps(record)
    _symbolize_record(record, symbolizer)
    for name, value in record.items():
        if isinstance(value, str):
            inner = _symbolize_line(value.encode(errors="surrogatepass"), symbolizer)
            record[name] = inner.decode(errors="surrogatepass")
    if json.dumps(record) == before:
        return line
    changed = json.dumps(record, separators=(",", ":")).encode()
    return line[:start] + changed + line[start + len(body) :]


def _symbolize_line(line: bytes, symbolizer: Symbolizer) -> bytes:
    return _symbolize_json(line, symbolizer) or _symbolize_text(line, symbolizer)


def symbolize_lines(lines: Iterable[bytes], symbolizer: Symbolizer) -> Iterator[bytes]:
    for line in lines:
        yield _symbolize_line(line, symbolizer)
