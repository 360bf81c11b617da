"""The table of bug kinds in docs/security.md, as (bug, mode, cell)."""

import itertools
from pathlib import Path

DOC = Path(__file__).resolve().parents[2] / "docs/security.md"


def read_table():
    lines = itertools.dropwhile(
        lambda it: not it.startswith("| Bug |"), DOC.read_text().split("\n")
    )
    heading, _, *rows = (
        [cell.strip(" `") for cell in line.strip("|").split("|")]
        for line in itertools.takewhile(lambda it: it.startswith("|"), lines)
    )
    return [
        (bug, mode, cell)
        for _, bug, *cells in rows
        for mode, cell in zip(heading[2:], cells, strict=True)
    ]


CELLS = read_table()
