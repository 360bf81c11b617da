"""Write a core file of a running process with gdb, and put back what gdb leaves out.

Before version 18.1, gdb drops the rest of a mapping at the first page that it cannot read, such as
a guard region.
"""

from __future__ import annotations

import mmap
import os
import re
import struct
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from . import ReportError

GDB = ["gdb", "--nx", "--quiet", "--readnever", "-iex", "set auto-load off"]
DONE = "cling-report: done"
DROPPED = re.compile(r"Memory read failed for corefile section, \d+ bytes at (0x[0-9a-f]+)")
PIECE = 1 << 20
PT_LOAD = 1
PN_XNUM = 0xFFFF
SEGMENT = struct.Struct("<I4xQQ8xQ16x")


def _segments(core: BinaryIO) -> Iterator[tuple[int, int, int]]:
    """The offset, address and size of each piece of memory."""
    table, sections, count = struct.unpack("<32xQQ8xH", core.read(58))
    if count == PN_XNUM:
        (count,) = struct.unpack("<44xI", os.pread(core.fileno(), 48, sections))
    for kind, offset, address, size in SEGMENT.iter_unpack(
        os.pread(core.fileno(), count * SEGMENT.size, table)
    ):
        if kind == PT_LOAD:
            yield offset, address, size


def _copy_readable(memory: BinaryIO, core: BinaryIO, offset: int, address: int, size: int) -> None:
    done = 0
    while done < size:
        try:
            piece = os.pread(memory.fileno(), min(PIECE, size - done), address + done)
        except (OSError, OverflowError):
            piece = b""
        if piece.strip(b"\0"):
            core.seek(offset + done)
            core.write(piece)
        done += len(piece) or mmap.PAGESIZE


def _mend(pid: int, path: Path, log: str) -> None:
    dropped = {int(address, 16) for address in DROPPED.findall(log)}
    with path.open("r+b") as core, Path(f"/proc/{pid}/mem").open("rb", buffering=0) as memory:
        for offset, address, size in list(_segments(core)):
            if address in dropped:
                _copy_readable(memory, core, offset, address, size)


def _dump(pid: int, core: Path) -> None:
    # In its own folder, gdb needs no path that its commands might take apart.
    with subprocess.Popen(
        GDB,
        cwd=core.parent,
        env={**os.environ, "LC_ALL": "C", "DEBUGINFOD_URLS": ""},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as gdb:
        assert gdb.stdin is not None
        assert gdb.stdout is not None
        commands = ["set prompt", "set height 0", "set width 0", "set confirm off"]
        commands += [f"attach {pid}", f"gcore {core.name}", f"echo \\n{DONE}\\n"]
        print(*commands, sep="\n", file=gdb.stdin, flush=True)
        try:
            lines = []
            for line in gdb.stdout:
                if line.strip() == DONE:
                    break
                lines.append(line)
            log = "".join(lines)
            if "Saved corefile" not in log or "Failed to write" in log:
                said = " ".join(log.replace("(gdb)", "").split())[-400:]
                raise ReportError(f"gdb wrote no core of process {pid}: {said}")
            _mend(pid, core, log)
        finally:
            # The process stays stopped until gdb's input ends.
            gdb.communicate()


def write_core(pid: int, path: Path) -> None:
    if str(path) == "-":
        raise ReportError("gdb cannot write a core to standard output; name a file")
    path = path.resolve()
    if path.exists() and not path.is_file():
        raise ReportError(f"cannot write a core to {path}, which is not a regular file")
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".cling-") as folder:
            core = Path(folder) / "core"
            _dump(pid, core)
            # It holds all of the process's secrets.
            core.chmod(0o600)
            core.replace(path)
    except OSError as error:
        if error.filename == GDB[0]:
            raise ReportError("gcore needs gdb, which is not installed") from error
        raise ReportError(f"cannot write a core to {path}: {error.strerror}") from error
