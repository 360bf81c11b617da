# lit defines `config` and `lit_config`.
# ruff: noqa: F821
import os
from pathlib import Path

import lit.formats

build = Path(lit_config.params["build"])
major = lit_config.params["clang"]
# Another suite may load this file after giving its own folder.
suite = Path(config.test_source_root or Path(__file__).parent)
root = suite.parent.parent

config.name = f"{suite.name}-clang-{major}"
config.test_format = lit.formats.ShTest()
config.suffixes = [".c", ".cpp", ".ll", ".test"]
config.excludes = ["inputs", "model_test.cpp"]
config.test_source_root = str(suite)
config.test_exec_root = str(build / "test" / suite.name / f"clang-{major}")
config.environment["PATH"] = lit_config.params["tools"] + os.pathsep + os.environ["PATH"]
config.available_features.update({f"clang-{major}", os.uname().machine})

plugin = build / f"lib/cling-malloc/clang-{major}/cling-plugin.so"
common = f"-I{suite}/inputs -I{root}/test/plugin/inputs -I{root}/include"
# Longer names come before their prefixes.
config.substitutions += [
    ("%plain_cxx", f"clang++ -std=c++20 {common}"),
    ("%plain_cc", f"clang {common}"),
    ("%cxx", f"clang++ -std=c++20 {common} -fplugin={plugin}"),
    ("%cc", f"clang {common} -fplugin={plugin}"),
    ("%ir", "-S -emit-llvm -fno-discard-value-names -o -"),
    ("%remarks", "-c -o /dev/null -Rpass=cling -Rpass-missed=cling -fno-caret-diagnostics"),
    ("%link_static", f"{build}/lib/libcling.a"),
    ("%link", f"-fuse-ld=lld -L{build}/lib -Wl,-rpath,{build}/lib -lcling"),
    ("%refcount", "-fplugin-arg-cling-refcount"),
    ("%names", f"/usr/bin/python3 {root}/test/plugin/inputs/pool_names.py"),
    ("%programs", str(root / "benchmarks/plugin/programs")),
    ("%cmake", lit_config.params["cmake"]),
    ("%root", str(root)),
    ("%build", str(build)),
    ("%major", major),
]
