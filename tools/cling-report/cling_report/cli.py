"""The command line."""

import argparse
import io
import signal
import sys
from pathlib import Path

from . import ReportError
from .page import render_page
from .profile import load_profile
from .report_filter import symbolize_lines
from .symbolizer import Symbolizer
from .table import table_lines
from .text import printable

SORT_KEYS = {
    "peak": "peak_bytes",
    "live": "live_bytes",
    "objects": "live_objects",
    "allocations": "allocations",
}


def _table(arguments: argparse.Namespace, symbolizer: Symbolizer) -> None:
    profile = load_profile(arguments.profile)
    key = SORT_KEYS[arguments.sort]
    pools = sorted(profile.pools, key=lambda pool: -getattr(pool.usage, key))[: arguments.top]
    symbolizer.prepare(frame for pool in pools for frame in pool.frames)
    for line in table_lines(profile, pools, symbolizer):
        print(line)


def _html(arguments: argparse.Namespace, symbolizer: Symbolizer) -> None:
    profile = load_profile(arguments.profile)
    if arguments.output.exists() and arguments.output.samefile(arguments.profile):
        raise ReportError(f"the page would overwrite the profile {arguments.profile}")
    symbolizer.prepare(frame for pool in profile.pools for frame in pool.frames)
    arguments.output.write_text(render_page(profile, symbolizer), encoding="utf-8")


def _symbolize(arguments: argparse.Namespace, symbolizer: Symbolizer) -> None:
    with arguments.report.open("rb") if arguments.report else sys.stdin.buffer as report:
        for line in symbolize_lines(report, symbolizer):
            sys.stdout.buffer.write(line)
            # The input may be a log that never ends.
            sys.stdout.buffer.flush()


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def _folder(text: str) -> Path:
    if not Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"{text!r} is not a folder")
    return Path(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="cling-report", description="Read Cling's profiles and error reports."
    )
    commands = parser.add_subparsers(dest="command", required=True)

    table = commands.add_parser("table", help="list the pools, with function, file and line")
    table.set_defaults(run=_table)
    table.add_argument("--sort", choices=SORT_KEYS, default="peak", help="the default is peak")
    table.add_argument("--top", type=_positive, metavar="N", help="list only the first N pools")

    html = commands.add_parser("html", help="write a page with weak spots, a chart and the pools")
    html.set_defaults(run=_html)
    html.add_argument("-o", "--output", type=Path, required=True, metavar="FILE")

    symbolize = commands.add_parser("symbolize", help="add files and lines to an error report")
    symbolize.set_defaults(run=_symbolize)
    symbolize.add_argument(
        "report", type=Path, nargs="?", metavar="REPORT", help="the default is standard input"
    )

    for command in (table, html):
        command.add_argument("profile", type=Path, metavar="PROFILE", help="written by profile=")
    for command in (table, html, symbolize):
        command.add_argument(
            "--binaries",
            type=_folder,
            action="append",
            default=[],
            metavar="FOLDER",
            help="look for the binaries here first, by full path and by file name",
        )
    return parser


def _complain(message: str) -> None:
    print(f"cling-report: {printable(message)}", file=sys.stderr)


def main() -> int:
    # End quietly on Ctrl-C and under `| head`, as other filters do.
    for number in (signal.SIGINT, signal.SIGPIPE):
        signal.signal(number, signal.SIG_DFL)
    assert isinstance(sys.stdout, io.TextIOWrapper)
    sys.stdout.reconfigure(errors="backslashreplace")

    arguments = _parser().parse_args()
    symbolizer = Symbolizer(arguments.binaries)
    try:
        arguments.run(arguments, symbolizer)
    except ReportError as error:
        _complain(str(error))
        return 1
    except OSError as error:
        _complain(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        return 1
    for warning in symbolizer.warnings():
        _complain(f"warning: {warning}")
    return 0
