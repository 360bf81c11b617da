"""The manual's links lead somewhere, and its lists and figures agree with their sources."""

import os
import re
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
README = ROOT / "README.md"
PAGES = sorted((ROOT / "docs").glob("*.md"))
MODES = ["pool", "hardened", "quarantine", "hardened+quarantine", "detect", "refcount"]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def links(page):
    targets = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    for path, _, anchor in (it.partition("#") for it in targets if "://" not in it):
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings}


def rows(page, first_heading):
    """The cells of the table whose first column has this heading."""
    (table,) = re.findall(rf"^\| {first_heading} \|.*\n.*\n((?:\|.*\n)+)", prose(page), re.M)
    return [[cell.strip() for cell in row.split("|")[1:-1]] for row in table.splitlines()]


def names(cell):
    return re.findall(r"`(.+?)`", cell)


def test_every_link_leads_somewhere():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in [README, *PAGES]
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert not broken, broken


def test_readme_leads_to_every_page():
    assert set(PAGES) - {target for target, _ in links(README)} == set()


def test_readme_has_the_figures_of_the_page_on_performance():
    page = ROOT / "docs/performance.md"
    # Time and memory, over the programs that have one thread.
    measured = [
        (row[0], re.findall(r"\(([\d.]+)\)", "".join(row[1:3]))) for row in rows(page, "Allocator")
    ]
    for name, _, *cells in rows(README, "Allocator"):
        word = re.search(r"`.+?`|\w+", name)[0]
        figures = [it.strip(" †") for it in cells]
        if word in ("`detect`", "`refcount`"):
            heading = "`detect`" if word == "`detect`" else "Counting references"
            section = prose(page).split(f"\n## {heading}\n")[1].split("\n## ")[0]
            assert set(figures) <= set(re.findall(r"\d+(?:\.\d+)?", section)), name
        elif word not in ("glibc", "hardened_malloc"):
            assert figures == next(them for row, them in measured if word in row), name


def test_every_case_that_a_mode_lacks_has_its_reason():
    groups, lacking = defaultdict(set), set()
    runs = Path(os.environ["CLING_BUILD"], "test/case-runs.txt").read_text()
    for options, its_groups, exclusions in (run.split("|") for run in runs.splitlines()):
        mode = options.removeprefix("mode=") or "pool"
        groups[mode].update(its_groups.split(";"))
        lacking |= {(mode, cases) for cases in exclusions.split(";") if cases}
    folders = {it.name for it in (ROOT / "test/cases").iterdir() if it.is_dir()} - {"support"}
    every_group = folders.union(*groups.values())
    lacking |= {(mode, f"{group}/*") for mode in MODES for group in every_group - groups[mode]}

    table = rows(ROOT / "docs/testing.md", "Cases")
    assert all(reason for _, _, reason in table)
    explained = {
        (mode, it) for cases, modes, _ in table for mode in names(modes) for it in names(cases)
    }
    assert lacking == explained
