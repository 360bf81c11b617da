"""Reads Cling's reports."""

import re
import signal
import subprocess
from pathlib import Path


def kind_of(result):
    assert result.returncode == -signal.SIGABRT, result
    return re.search(r"^cling: ([a-z-]+): ", result.stderr, re.MULTILINE)[1]


def functions_under(heading, result, program):
    """Those of the program's own file, by its symbol table, innermost first."""
    section = re.search(rf"^  {heading}.*:\n((    #.*\n)*)", result.stderr, re.MULTILINE)
    assert section, result.stderr
    frames = re.findall(r"\((\S+)\+(0x\w+)\)", section[1])
    offsets = [offset for module, offset in frames if Path(module).name == program.name]
    assert offsets, result.stderr
    command = ["llvm-symbolizer-19", "--no-inlines", "--output-style=GNU", "-e", program, *offsets]
    return subprocess.check_output(command, text=True).splitlines()[::2]


def complaints(result):
    """Cling's lines on standard error, but for what every old kernel or static program gets."""
    lines = [line for line in result.stderr.splitlines() if line.startswith("cling:")]
    notices = ("cling: detect has no guard regions", "cling: a static program's calls of libc")
    return [line for line in lines if not line.startswith(notices)]
