"""Run one command."""

from __future__ import annotations

import contextlib
import signal
import sys
import traceback
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path

from . import ReportError
from .arguments import parse_arguments
from .audit import (
    Verdict,
    audit,
    audit_as_json,
    audit_lines,
    displaced_as_json,
    displaced_lines,
    verdict_as_json,
)
from .capture import NotProtectedError, capture_core, capture_process
from .core_dump import write_core
from .diff import diff_as_json, diff_lines, diff_warnings, grown_sites
from .metrics import render_metrics
from .output import STANDARD_OUTPUT, encode_json, encode_lines, refuse_to_overwrite, write
from .page import render_page
from .pprof import render_pprof
from .profile import Profile, load_profile, parse_profile
from .report_filter import symbolize_lines
from .symbolizer import Symbolizer
from .table import sorted_pools, table_lines
from .text import printable

# These run unattended, on machines that may have no LLVM.
WORK_WITHOUT_LLVM = ("audit", "metrics")


def _complain(message: str) -> None:
    print(f"cling-report: {printable(message)}", file=sys.stderr)


def _profiles(arguments: Namespace) -> list[Profile]:
    files = [source for source in arguments.profiles if isinstance(source, Path)]
    refuse_to_overwrite(arguments.output, files)
    return [
        load_profile(source)
        if isinstance(source, Path)
        else parse_profile(capture_process(source), f"the capture of process {source}")
        for source in arguments.profiles
    ]


def _write_either(arguments: Namespace, lines: Iterator[str], json: Callable[[], object]) -> None:
    """Only the form that was asked for is worked out."""
    write(arguments.output, encode_json(json()) if arguments.json else encode_lines(lines))


def _capture(arguments: Namespace, _: Symbolizer) -> None:
    refuse_to_overwrite(arguments.output, [arguments.core] if arguments.core else [])
    document = capture_core(arguments.core) if arguments.core else capture_process(arguments.pid)
    write(arguments.output, encode_json(document, indent=None))


def _gcore(arguments: Namespace, _: Symbolizer) -> None:
    write_core(arguments.pid, arguments.output)


def _table(arguments: Namespace, symbolizer: Symbolizer) -> None:
    (profile,) = _profiles(arguments)
    pools = sorted_pools(profile, arguments.sort)[: arguments.top]
    lines = table_lines(profile, pools, symbolizer, arguments.full_names)
    write(arguments.output, encode_lines(lines))


def _html(arguments: Namespace, symbolizer: Symbolizer) -> None:
    (profile,) = _profiles(arguments)
    write(arguments.output, render_page(profile, symbolizer).encode())


def _diff(arguments: Namespace, symbolizer: Symbolizer) -> None:
    old, new = _profiles(arguments)
    sites = grown_sites(old, new, arguments.sort)
    lines = diff_lines(old, new, sites, arguments.top, symbolizer, arguments.full_names)
    _write_either(
        arguments, lines, lambda: diff_as_json(old, new, sites[: arguments.top], symbolizer)
    )
    for warning in diff_warnings(old, new):
        _complain(f"warning: {warning}")


def _audit(arguments: Namespace, symbolizer: Symbolizer) -> int:
    try:
        (profile,) = _profiles(arguments)
    except NotProtectedError as error:
        if not error.is_loaded:
            raise
        (pid,) = arguments.profiles
        lines = displaced_lines(pid, symbolizer)
        _write_either(arguments, lines, lambda: displaced_as_json(pid, symbolizer))
        return Verdict.WEAK
    result = audit(profile, symbolizer)
    lines = audit_lines(result, symbolizer, arguments.full_names)
    _write_either(arguments, lines, lambda: audit_as_json(result, symbolizer))
    return result.verdict


def _metrics(arguments: Namespace, symbolizer: Symbolizer) -> None:
    (profile,) = _profiles(arguments)
    labels = dict(arguments.label)
    write(arguments.output, render_metrics(profile, arguments.top, labels, symbolizer))


def _pprof(arguments: Namespace, symbolizer: Symbolizer) -> None:
    if arguments.output == STANDARD_OUTPUT and sys.stdout.isatty():
        raise ReportError("pprof's format is not text; give -o FILE, or a pipe")
    (profile,) = _profiles(arguments)
    write(arguments.output, render_pprof(profile, symbolizer))


def _symbolize(arguments: Namespace, symbolizer: Symbolizer) -> None:
    with arguments.report.open("rb") if arguments.report else sys.stdin.buffer as report:
        for line in symbolize_lines(report, symbolizer):
            sys.stdout.buffer.write(line)
            # The input may be a log that never ends.
            sys.stdout.buffer.flush()


COMMANDS: dict[str, Callable[[Namespace, Symbolizer], int | None]] = {
    "capture": _capture,
    "table": _table,
    "html": _html,
    "diff": _diff,
    "audit": _audit,
    "metrics": _metrics,
    "pprof": _pprof,
    "gcore": _gcore,
    "symbolize": _symbolize,
}


def _fail(arguments: Namespace, message: str) -> int:
    _complain(message)
    if arguments.command != "audit":
        return 1
    if arguments.json and arguments.output == STANDARD_OUTPUT:
        with contextlib.suppress(ReportError):
            write(STANDARD_OUTPUT, encode_json(verdict_as_json(Verdict.UNKNOWN, error=message)))
    return Verdict.UNKNOWN


def main() -> int:
    # End quietly on Ctrl-C and under `| head`, as other filters do.
    for number in (signal.SIGINT, signal.SIGPIPE):
        signal.signal(number, signal.SIG_DFL)

    arguments = parse_arguments()
    symbolizer = Symbolizer(arguments.binaries, arguments.command not in WORK_WITHOUT_LLVM)
    try:
        status = COMMANDS[arguments.command](arguments, symbolizer)
    except ReportError as error:
        return _fail(arguments, str(error))
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        return _fail(arguments, message)
    except Exception as error:
        # Python's own status for this is 1, which from audit would be a verdict.
        traceback.print_exc()
        return _fail(arguments, f"internal error: {error!r}")
    for warning in symbolizer.warnings():
        _complain(f"warning: {warning}")
    return status or 0
