"""Builds programs for a platform and runs them there."""

import os
import resource
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

from compilers import from_release
from compiling import CASE_FLAGS, Tree, build_cases
from guest_shell import run_in_guest
from platforms import Platform
from roots import CACHE


def run_to_end(command, variables, folder, patience):
    """A program that hangs is killed with its children, and has the status of SIGKILL."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with subprocess.Popen(
        command,
        env=variables,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        errors="replace",
        start_new_session=True,
    ) as process:
        try:
            output = process.communicate(timeout=patience)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            output = process.communicate()[0] + f"killed after {patience} s", ""
        except KeyboardInterrupt:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    return subprocess.CompletedProcess(command, process.returncode, *output)


@dataclass(frozen=True)
class Machine:
    platform: Platform
    # The folder with libcling.so and libcling.a. Without one, programs get their libc's malloc.
    library: Path | None
    # Seconds for one program.
    patience: int

    def tree(self, compiler, name, flags):
        compiler = compiler(self.platform.processor)
        return Tree(CACHE / "programs" / compiler.name / name, compiler, flags)

    def program_name(self, name):
        is_linked = self.library and self.platform.link != "preloaded"
        return f"{name}-{self.platform.link}" + ("-cling" if is_linked else "")

    def link_flags(self):
        """No more than a user would give."""
        if self.platform.is_static:
            archives = [self.library / "libcling.a"] if self.library else []
            return [f"-{self.platform.link}", *archives]
        if self.platform.link == "linked" and self.library:
            return [self.library / "libcling.so", f"-Wl,-rpath,{self.library}"]
        return []

    def build(self, compiler, name, flags, sources, *linking):
        tree = self.tree(compiler, name, flags)
        return tree.build(self.program_name(name), sources, *self.link_flags(), *linking)

    def build_cases(self, compiler, flags_name, flags, name, sources, *linking):
        tree = self.tree(compiler, f"cases-{flags_name}", f"{CASE_FLAGS} {flags}")
        linking = [*self.link_flags(), *linking, "-ldl", "-lm", "-lrt"]
        is_static = self.platform.is_static
        return build_cases(tree, self.program_name(name), sources, *linking, is_static=is_static)

    def launcher(self, variables):
        """What goes before a program. It takes the variables that only the program may get."""
        platform = self.platform
        root = platform.system and platform.system.root
        libraries = root and ":".join(map(str, root.libraries))
        if not platform.qemu:
            return [root.loader, "--library-path", libraries] if root else []
        command = [f"qemu-{platform.processor}", *platform.qemu.split()]
        if root:
            command += ["-L", root.prefix, "-E", f"LD_LIBRARY_PATH={libraries}"]
        elif not platform.is_static:
            command += ["-L", from_release(platform.target, "--toolchain")]
        if preload := variables.pop("LD_PRELOAD", None):
            command += ["-E", f"LD_PRELOAD={preload}"]
        return command

    def run(self, *command, options="", variables=None, folder=None):
        variables = {"PATH": "/usr/bin:/bin", "CLING_OPTIONS": options} | (variables or {})
        if self.library and not self.platform.is_static:
            variables["CASE_ALLOCATOR"] = str(self.library / "libcling.so")
            if self.platform.link == "preloaded":
                variables["LD_PRELOAD"] = variables["CASE_ALLOCATOR"]
        if kernel := self.platform.kernel:
            if system := self.platform.system:
                variables["LD_LIBRARY_PATH"] = ":".join(map(str, system.root.libraries))
            return run_in_guest(kernel, command, variables, folder, self.patience)
        return run_to_end([*self.launcher(variables), *command], variables, folder, self.patience)
