"""Runs programs on a real aarch64 kernel, through a shell that stays alive in the guest."""

import atexit
import shlex
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from compiling import ROOT
from roots import CACHE


@cache
def shell(kernel):
    command = [Path(__file__).parent / "guest/boot", kernel, "sh"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    process = subprocess.Popen(command, cwd=ROOT, text=True, bufsize=1, **pipes)
    atexit.register(process.communicate, "exit\n")
    return process


def run_in_guest(kernel, command, variables, folder, patience):
    """The guest sees only the files under the repository's root."""
    guest = shell(kernel)
    settings = [f"{name}={value}" for name, value in variables.items()]
    line = shlex.join(map(str, ["timeout", "-sKILL", patience, "env", "-i", *settings, *command]))
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        files = [Path(scratch, name) for name in ("stdout", "stderr")]
        start, out, err = (shlex.quote(str(it)) for it in (folder or ROOT, *files))
        print(f"(cd {start} && exec {line} </dev/null >{out} 2>{err})", file=guest.stdin)
        print("echo status $?", file=guest.stdin)
        answer = next((it for it in guest.stdout if it.startswith("status ")), None)
        assert answer, "the guest has stopped"
        status = int(answer.split()[1])
        output = [file.read_text(errors="replace") for file in files]
    return subprocess.CompletedProcess(command, 128 - status if status > 128 else status, *output)
