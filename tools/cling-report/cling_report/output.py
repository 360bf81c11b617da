"""Write a result whole, or leave what was there."""

from __future__ import annotations

import json
import os
import stat
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from . import ReportError
from .text import printable

STANDARD_OUTPUT = "-"
DESCRIPTORS = ("/dev/stdout", "/dev/stderr", "/dev/fd/*", "/proc/*/fd/*")


def encode_lines(lines: Iterable[str]) -> bytes:
    text = "".join(f"{printable(line)}\n" for line in lines)
    return text.encode(sys.stdout.encoding, "backslashreplace")


def encode_json(document: object, indent: int | None = 2) -> bytes:
    return f"{json.dumps(document, indent=indent)}\n".encode()


def refuse_to_overwrite(output: str, inputs: Iterable[Path]) -> None:
    if output != STANDARD_OUTPUT and Path(output).is_file():
        for path in inputs:
            if path.exists() and path.samefile(output):
                raise ReportError(f"the output would overwrite its own input, {path}")


def _usual_permissions() -> int:
    mask = os.umask(0o077)
    os.umask(mask)
    return 0o666 & ~mask


def _replace(path: Path, data: bytes, permissions: int) -> None:
    # Not named after the file, so that it fits, and no collector of *.prom picks it up.
    descriptor, name = tempfile.mkstemp(prefix=".cling-report-", dir=path.parent)
    temporary = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            os.fchmod(descriptor, permissions)
            file.write(data)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def _write_file(path: Path, data: bytes) -> None:
    mode = path.stat().st_mode if path.exists() else stat.S_IFREG | _usual_permissions()
    if stat.S_ISREG(mode) and not any(map(path.match, DESCRIPTORS)):
        _replace(path.resolve(), data, stat.S_IMODE(mode))
    else:
        # A device, a pipe or a descriptor of the caller's.
        with path.open("ab") as file:
            file.write(data)


def write(output: str, data: bytes) -> None:
    try:
        if output == STANDARD_OUTPUT:
            # Not through sys.stdout, which would try again at exit and change the status.
            with os.fdopen(sys.stdout.fileno(), "wb", closefd=False) as file:
                file.write(data)
        else:
            _write_file(Path(output), data)
    except OSError as error:
        name = "standard output" if output == STANDARD_OUTPUT else output
        raise ReportError(f"cannot write {name}: {error.strerror}") from error
