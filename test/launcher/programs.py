import contextlib
import os
import subprocess
from pathlib import Path

BUILD = Path(os.environ["CLING_BUILD"]).resolve()
LAUNCHER = BUILD / "bin/cling-run"
LIBRARY = BUILD / "lib/libcling.so.1"
OTHER_MALLOC = BUILD / "test/launcher/liblauncher_other_malloc.so"
# Goes before a command, and hides /proc from it alone.
WITHOUT_PROC = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
WITHOUT_PROC += ['mount -t tmpfs none /proc && exec "$@"', "sh"]


def program(name):
    return BUILD / f"test/launcher/launcher_{name}"


def run(*command, **environment):
    return subprocess.run(
        list(map(str, command)),
        env=os.environ | {name: str(value) for name, value in environment.items()},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=60,
        check=False,
    )


@contextlib.contextmanager
def waiting(*command, **environment):
    """Runs a build of waiter.c, and gives its process ID."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=os.environ | environment, **pipes) as process:
        assert process.stdout.readline() == b"ready\n"
        yield process.pid
    assert process.returncode == 0


def check(*command, **environment):
    with waiting(*command, **environment) as pid:
        return run(LAUNCHER, "--check", pid)
