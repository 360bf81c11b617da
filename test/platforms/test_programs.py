"""Real programs print under Cling what they print under the platform's own malloc."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from compiling import ROOT
from reports import complaints
from roots import debian_source

MODES = ("pool", "hardened", "quarantine", "detect", "refcount")
WORKLOADS = ROOT / "benchmarks/workloads"
SCRIPTS = ROOT / "benchmarks/plugin/programs"
DUKTAPE = Path("/usr/share/duktape")
VARIABLES = {
    "PERL_HASH_SEED": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONHASHSEED": "1",
    "PYTHONMALLOC": "malloc",
}
ARGUMENTS = {
    "jq": ["-n", "-f", "group.jq"],
    "lua": ["trees.lua"],
    "perl": ["hashes.pl"],
    "python3": ["objects.py"],
    "sqlite3": [":memory:", ".read index.sql"],
    "duktape": [SCRIPTS / "objects.js", "1"],
}


def names_on(platform):
    names = platform.system.programs if platform.system else ("lua", "duktape")
    tests = {f"{mode}/programs/{name}": (mode, name) for mode in MODES for name in names}
    return {test_output_is_the_same: tests}


@cache
def path_of(machine, name):
    if system := machine.platform.system:
        path = system.root.programs / name
        return path.with_name("lua5.4") if name == "lua" and not path.exists() else path
    if name == "lua":
        sources = sorted((debian_source("lua5.4") / "src").glob("*.c"))
        sources = [it for it in sources if it.name != "luac.c"]
    else:
        sources = [DUKTAPE / "duktape.c", SCRIPTS / "run_script.c"]
    flags = f"-O2 -fPIE -w -I{DUKTAPE}"
    return machine.build(machine.platform.compilers[-1], name, flags, sources, "-lm")


def run(machine, name, options=""):
    command = [path_of(machine, name), *ARGUMENTS[name]]
    return machine.run(*command, options=options, variables=VARIABLES, folder=WORKLOADS)


@cache
def expected_output(machine, name):
    result = run(replace(machine, library=None), name)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout
    return result.stdout


def test_output_is_the_same(machine, it):
    mode, name = it
    # The list of options shows that Cling has started.
    result = run(machine, name, f"mode={mode}:help=1")
    assert (result.returncode, result.stdout) == (0, expected_output(machine, name)), result.stderr
    assert "CLING_OPTIONS" in result.stderr
    assert complaints(result) == []
