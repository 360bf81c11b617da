#!/usr/bin/python3
"""Counts the generated kinds of heap bug that detect finds, and that Valgrind's Memcheck does."""

import argparse
import re
import resource
import subprocess
import tempfile
from pathlib import Path

from kinds import CASES, WEAKNESSES, Case, name_of, write_program

BUILDS = {
    "-O0": ["-O0", "-U_FORTIFY_SOURCE"],
    "-O2": ["-O2", "-U_FORTIFY_SOURCE", "-D_FORTIFY_SOURCE=2"],
}
BOUNDS = ["after", "before"]
# What Memcheck prints for each kind of report. It has one message for all bad frees.
MEMCHECK = {
    # A fortified function ends the program before Memcheck sees an access.
    "heap-overflow": "Invalid (read|write)|buffer overflow detected",
    "use-after-free": "Invalid (read|write)",
    "double-free": "Invalid free",
    "invalid-free": "Invalid free",
    "mismatched-free": "Mismatched ",
    "leak": "definitely lost",
}


def build(folder: Path, level: str) -> Path:
    source, program = folder / "kinds.cpp", folder / f"kinds{level}"
    write_program(source)
    flags = ["-std=c++17", "-w", "-fsized-deallocation", *BUILDS[level]]
    subprocess.run(["c++", *flags, source, "-o", program], check=True)
    return program


def detect(library: Path, program: Path, argument: str, bounds: str) -> tuple[int, list[str]]:
    """The status, and the kind of each report."""
    options = f"mode=detect:leaks=1:bounds={bounds}"
    result = subprocess.run(
        [program, argument],
        env={"LD_PRELOAD": str(library), "CLING_OPTIONS": options},
        capture_output=True,
        timeout=120,
        check=False,
    )
    errors = result.stderr.decode(errors="replace")
    return result.returncode, re.findall(r"^cling: ([a-z-]+):", errors, re.MULTILINE)


def is_found(library: Path, program: Path, case: Case) -> bool:
    """Whether the first report of either run is of the right kind."""
    runs = (detect(library, program, name_of(case), bounds) for bounds in BOUNDS)
    return any(status != 0 and kinds and kinds[0] in case.reports for status, kinds in runs)


def found_by_detect(library: Path, program: Path) -> set[Case]:
    return {case for case in CASES if is_found(library, program, case)}


def found_by_memcheck(program: Path) -> set[Case]:
    command = ["valgrind", "--quiet", "--leak-check=full", str(program), "each"]
    log = subprocess.run(command, capture_output=True, check=False).stderr.decode(errors="replace")
    _, *parts = re.split(r"^case (\w+)$", log, flags=re.MULTILINE)
    logs = dict(zip(parts[::2], parts[1::2], strict=True))
    return {
        case
        for case in CASES
        if any(re.search(MEMCHECK[kind], logs[name_of(case)]) for kind in case.reports)
    }


def print_table(columns: dict[str, set[Case]]) -> None:
    print(f"| CWE | Bug | {' | '.join(columns)} |\n|---|---|{'---|' * len(columns)}")
    for weakness, title in WEAKNESSES.items():
        counts = (sum(case.weakness == weakness for case in found) for found in columns.values())
        print(f"| {weakness} | {title} | {' | '.join(map(str, counts))} |")
    print(f"| | All | {' | '.join(str(len(found)) for found in columns.values())} |")
    for title, found in columns.items():
        if missed := [name_of(case) for case in CASES if case not in found]:
            print(f"\nMissed by {title}:", *missed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="libcling.so")
    parser.add_argument("--memcheck", action="store_true", help="run Valgrind too")
    arguments = parser.parse_args()
    if not arguments.library.is_file():
        parser.error(f"{arguments.library} is not a file")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    columns = {"Cases": set(CASES)}
    with tempfile.TemporaryDirectory() as folder:
        for level in BUILDS:
            program = build(Path(folder), level)
            columns[f"`detect` {level}"] = found_by_detect(arguments.library.resolve(), program)
            if arguments.memcheck:
                columns[f"Memcheck {level}"] = found_by_memcheck(program)
    print_table(columns)


if __name__ == "__main__":
    main()
