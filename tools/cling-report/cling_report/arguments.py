"""The command line."""

from __future__ import annotations

import argparse
import re
from pathlib import Path
from typing import Any

from .metrics import OWN_LABELS
from .output import STANDARD_OUTPUT
from .table import SORT_KEYS

COMMANDS = {
    "capture": "write the profile of a running process or of a core file",
    "table": "list the pools, with function, file and line",
    "html": "write a page with the verdict, a flame graph and the pools",
    "diff": "list the sites that grew, largest first",
    "audit": "exit 0 if protected, 1 for weak spots that matter, 2 if it cannot tell",
    "metrics": "print Prometheus text",
    "pprof": "write a profile for go tool pprof",
    "gcore": "write a core file with gdb, and put back the objects that gdb leaves out",
    "symbolize": "add files and lines to an error report",
}
# The commands that read profiles, and what they call them.
PROFILES = {name: ["PROFILE"] for name in ("table", "html", "audit", "metrics", "pprof")}
PROFILES["diff"] = ["OLD", "NEW"]
LARGEST_PID = (1 << 31) - 1
SITES_IN_METRICS = 50


def _count(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def _positive(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text) or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def _pid(text: str) -> int:
    if not re.fullmatch(r"\s*[0-9]{1,10}\s*", text) or not 0 < int(text) <= LARGEST_PID:
        raise argparse.ArgumentTypeError(f"{text!r} is not one process ID")
    return int(text)


def _input(text: str) -> Path:
    return Path("/dev/stdin" if text == "-" else text)


def _folder(text: str) -> Path:
    if not Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"{text!r} is not a folder")
    return Path(text)


def _label(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals or not re.fullmatch(r"(?!__)[a-zA-Z_][a-zA-Z0-9_]*", name):
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE with a label's name")
    if name in OWN_LABELS:
        raise argparse.ArgumentTypeError(f"the metrics have a label {name} of their own")
    return name, value


def _add_profiles(command: argparse.ArgumentParser, names: list[str]) -> None:
    """Files and processes go into one list, in the order of the command line."""
    for name in names:
        file = command.add_argument(
            "profiles",
            action="append",
            type=_input,
            metavar=name,
            help="a file from capture or from profile=, or - for standard input",
        )
        # With nargs="?", argparse would take it for absent as soon as it met a flag.
        file.required = False
    command.add_argument(
        "--pid",
        dest="profiles",
        action="append",
        type=_pid,
        metavar="PID",
        help=f"capture this process, in place of {' or '.join(names)}",
    )


def _add_flags(commands: dict[str, argparse.ArgumentParser]) -> None:
    def add(names: str, *flags: str, **settings: Any) -> None:
        for name in names.split():
            commands[name].add_argument(*flags, **settings)

    target = commands["capture"].add_mutually_exclusive_group(required=True)
    target.add_argument("--pid", type=_pid, help="a running process; it is not stopped")
    target.add_argument("--core", type=Path, metavar="FILE", help="a core file")
    add("gcore", "--pid", type=_pid, required=True, help="a running process; it stops meanwhile")
    add("gcore", "-o", "--output", type=Path, required=True, metavar="FILE", help="where to write")
    add(
        "symbolize",
        "report",
        type=Path,
        nargs="?",
        metavar="REPORT",
        help="the default is standard input",
    )
    output = {"metavar": "FILE", "help": "where to write; - is standard output"}
    add("capture html pprof", "-o", "--output", required=True, **output)
    add("table diff audit metrics", "-o", "--output", default=STANDARD_OUTPUT, **output)
    add("table", "--sort", choices=SORT_KEYS, help="the default is peak, or live for a capture")
    add("diff", "--sort", choices=("bytes", "objects"), default="bytes", help="what grew")
    add("table diff", "--top", type=_positive, metavar="N", help="list only the first N")
    add(
        "metrics",
        "--top",
        type=_count,
        default=SITES_IN_METRICS,
        metavar="N",
        help=f"give N sites a series each; the default is {SITES_IN_METRICS}",
    )
    add(
        "metrics",
        "--label",
        type=_label,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="add this label to every series",
    )
    add("diff audit", "--json", action="store_true", help="print one JSON object")
    add("table diff audit", "--full-names", action="store_true", help="do not shorten long names")
    add(
        " ".join([*PROFILES, "symbolize"]),
        "--binaries",
        type=_folder,
        action="append",
        default=[],
        metavar="FOLDER",
        help="look for the binaries here first, by full path and by file name",
    )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="cling-report", description="Take and read Cling's profiles, and read its reports."
    )
    parser.set_defaults(binaries=[], json=False)
    subparsers = parser.add_subparsers(dest="command", required=True)
    commands = {
        name: subparsers.add_parser(name, help=purpose, description=f"{name}: {purpose}.")
        for name, purpose in COMMANDS.items()
    }
    for name, profiles in PROFILES.items():
        _add_profiles(commands[name], profiles)
    _add_flags(commands)

    arguments = parser.parse_args()
    wanted = PROFILES.get(arguments.command)
    if wanted and len(arguments.profiles or []) != len(wanted):
        each = "each " * (len(wanted) > 1)
        commands[arguments.command].error(f"give {' and '.join(wanted)}, {each}a file or --pid PID")
    return arguments
