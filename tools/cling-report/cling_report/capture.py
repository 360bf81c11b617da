"""Take a profile of a running process or of a core file. docs/capture.md says how it works."""

from __future__ import annotations

import json
import subprocess
from pathlib import Path
from typing import Any

from . import ReportError

# This package lies in share/cling-malloc, in the build tree as in an install.
READER = Path(__file__).resolve().parents[3] / "libexec/cling-malloc/cling-capture"
NOT_LOADED = 1
CANNOT_CAPTURE = 2
NOT_THE_MALLOC = 3


class NotProtectedError(ReportError):
    """The process could be read, and its malloc is not Cling's."""

    def __init__(self, message: str, *, is_loaded: bool) -> None:
        super().__init__(message)
        self.is_loaded = is_loaded


def _capture(flag: str, target: str) -> dict[str, Any]:
    try:
        result = subprocess.run(
            [READER, flag, target], stdin=subprocess.DEVNULL, capture_output=True, check=False
        )
    except OSError as error:
        raise ReportError(
            f"cannot run {READER}: {error.strerror}; install all of Cling for this machine"
        ) from error
    message = result.stderr.decode(errors="surrogateescape").strip()
    if result.returncode in (NOT_LOADED, NOT_THE_MALLOC):
        raise NotProtectedError(message, is_loaded=result.returncode == NOT_THE_MALLOC)
    if result.returncode == CANNOT_CAPTURE:
        raise ReportError(message)
    if result.returncode != 0:
        raise ReportError(f"{READER} ended with status {result.returncode}. {message}".strip())
    profile: dict[str, Any] = json.loads(result.stdout.decode(errors="surrogateescape"))
    return profile


def capture_process(pid: int) -> dict[str, Any]:
    return _capture("--pid", str(pid))


def capture_core(path: Path | str) -> dict[str, Any]:
    return _capture("--core", str(path))
