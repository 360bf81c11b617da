"""Add files and lines to the frames of an error report, and pass all other text on untouched."""

import os
import re
from collections.abc import Iterable, Iterator

from .profile import Frame, Module
from .symbolizer import Symbolizer
from .text import printable

# Not anchored, since a log puts its own words around each line. A function's name may hold
# parentheses, but none that opens a path; a path may hold anything. ?? is generated code.
FRAME = re.compile(
    rb"#\d+ 0x[0-9a-f]+ (?:in (?P<function>.*?) )?"
    rb"\((?P<path>\.{0,2}/.*|[^()?]+)\+0x(?P<offset>[0-9a-f]{1,16})\)"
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


def symbolize_lines(lines: Iterable[bytes], symbolizer: Symbolizer) -> Iterator[bytes]:
    for line in lines:
        if len(line) <= LONGEST_FRAME_LINE and (match := FRAME.search(line)):
            annotation = printable(_annotation(_frame(match), symbolizer)).encode()
            yield line[: match.end()] + annotation + line[match.end() :]
        else:
            yield line
