"""Each mode starts, or says why not; stops what docs/security.md says; and reports true stacks."""

import os
from dataclasses import replace
from functools import cache
from pathlib import Path

from bug_table import CELLS
from compiling import ROOT
from flags import BRANCH_PROTECTION
from reports import complaints, functions_under, kind_of
from skips import refusal

MODES = ("pool", "hardened", "quarantine", "detect", "refcount")
PLUGIN = "lib/cling-malloc/clang-19/cling-plugin.so"
OWN_FUNCTIONS = ["misuse_object", "on_signal", "interrupted", "work", "main"]


def variant(options):
    return {"": "", "zero_on_free=1": "/zeroing", "zero_on_free=0": "/unwiped"}[
        options.partition(":")[2]
    ]


def names_on(platform):
    compilers = {it.__name__.split("_")[-1]: it for it in platform.compilers}
    return {
        test_mode_starts_or_says_why_not: {f"start/{mode}": mode for mode in MODES},
        test_cell_is_what_happens: {
            f"{options.split(':')[0]}/bugs/{bug}{variant(options)}": (bug, options, it)
            for bug, options, it in CELLS
        },
        test_callers_of_a_wrapper_stay_apart: {
            f"pool/wrappers/{name}": compiler for name, compiler in compilers.items()
        },
        test_report_crosses_a_signal_frame: {
            f"{mode}/report/{name}/{bug}": (mode, compiler, bug)
            for mode in MODES
            for name, compiler in compilers.items()
            for bug in ("free", "write")
            if bug == "free" or mode == "detect"
        },
    }


@cache
def stacks(machine, compiler):
    flags = f"-O2 -fPIE -fno-builtin {BRANCH_PROTECTION[machine.platform.processor]}"
    source = Path(__file__).parent / "programs/stacks.c"
    return machine.build(compiler, "stacks", flags, [source])


@cache
def bugs(machine, counts_references):
    compilers, flags = machine.platform.compilers, "-O1 -fPIE -fno-builtin -U_FORTIFY_SOURCE"
    sources = [ROOT / "test/bug_kinds/bugs.c"]
    if not counts_references:
        return machine.build(compilers[-1], "bugs", flags, sources)
    plugin = Path(os.environ["CLING_BUILD"]).resolve() / PLUGIN
    flags += f" -Qunused-arguments '-fplugin={plugin}' -fplugin-arg-cling-refcount"
    if not machine.platform.is_static:
        machine = replace(machine, platform=replace(machine.platform, link="linked"))
    clang = next(it for it in compilers if "clang" in it.__name__)
    return machine.build(clang, "bugs-refcount", flags, sources)


def test_mode_starts_or_says_why_not(machine, it):
    program = stacks(machine, machine.platform.compilers[0])
    result = machine.run(program, "none", options=f"mode={it}")
    if reason := refusal(machine.platform, it):
        assert (result.returncode, result.stdout) == (1, "")
        assert reason in result.stderr
    else:
        assert (result.returncode, result.stdout, complaints(result)) == (0, "apart\n", [])


def test_cell_is_what_happens(machine, it):
    bug, options, cell = it
    result = machine.run(bugs(machine, options == "refcount"), bug, options=f"mode={options}")
    assert (result.stdout.strip() if result.returncode == 0 else kind_of(result)) == cell


def test_callers_of_a_wrapper_stay_apart(machine, it):
    def verdict(options):
        return machine.run(stacks(machine, it), "none", options=options).stdout

    assert verdict("sites=caller") == "shared\n"
    assert verdict("") == verdict("defer_learning=0") == "apart\n"


def test_report_crosses_a_signal_frame(machine, it):
    mode, compiler, bug = it
    program = stacks(machine, compiler)
    result = machine.run(program, bug, options=f"mode={mode}")
    assert kind_of(result) == {"free": "double-free", "write": "use-after-free"}[bug]

    def stack(heading):
        functions = [it.removesuffix(".cold") for it in functions_under(heading, result, program)]
        assert "main" in functions, (functions, result.stderr)
        return functions[: functions.index("main") + 1]

    current = stack("current stack")
    # A static program may hold the code of libc that returns from the handler.
    if machine.platform.is_static and len(current) > len(OWN_FUNCTIONS):
        del current[OWN_FUNCTIONS.index("interrupted")]
    assert current == OWN_FUNCTIONS, result.stderr
    if mode == "detect":
        wrappers = ["inner_wrapper", "outer_wrapper"]
        assert stack("allocated at") == [*wrappers, "make_object", "work", "main"], result.stderr
        assert stack("freed at") == ["drop_object", "work", "main"], result.stderr
