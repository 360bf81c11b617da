"""Runs real programs under cling-run, in a folder of their own and never as root."""

import contextlib
import ctypes
import os
import pwd
import re
import signal
import socket
import subprocess
import time

PATIENCE = 60
PR_SET_PTRACER, PR_SET_PTRACER_ANY = 0x59616D61, -1
ERROR_REPORT = re.compile(r"^cling: [a-z]+(-[a-z]+)+: ", re.MULTILINE)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def accepts(address):
    with socket.socket(socket.AF_INET if isinstance(address, tuple) else socket.AF_UNIX) as client:
        return client.connect_ex(address) == 0


def allow_inspection():
    """Where Yama restricts debuggers, a process must opt in to `cling-run --check`."""
    ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_long(PR_SET_PTRACER_ANY))


class Host:
    def __init__(self, folder, options):
        self.folder = folder
        self.mode = ["pool", *re.findall(r"\bmode=(\w+)", options)][-1]
        self.log = folder / "log"
        self.log.touch()
        self._launcher = folder / "bin/cling-run"
        self._servers = []
        self._context = {"cwd": folder, "text": True}
        self.account = pwd.getpwuid(os.geteuid())
        if self.account.pw_uid == 0:
            self.account = pwd.getpwnam("nobody")
            user, group = self.account.pw_uid, self.account.pw_gid
            for path in (folder, *folder.rglob("*")):
                os.chown(path, user, group)
            self._context.update(user=user, group=group, extra_groups=[])
        self.environment = {
            "PATH": os.environ["PATH"] + ":/usr/sbin",
            "HOME": str(folder),
            "TMPDIR": str(folder),
            "LC_ALL": "C.UTF-8",
            "CLING_OPTIONS": options,
        }

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for server in self._servers:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)
            server.wait()
        log = self.read_log()
        print(log[-20_000:])
        assert not ERROR_REPORT.search(log), log

    def read_log(self):
        return self.log.read_text(errors="replace")

    def write(self, name, text):
        path = self.folder / name
        path.write_text(text)
        os.chown(path, self.account.pw_uid, -1)
        return path

    def run(self, *command, **arguments):
        """Runs a client or a tool to its successful end, and returns its output."""
        return self._launch(["--", *command], **arguments)

    def start(self, *command, **arguments):
        with self.log.open("a") as log:
            server = subprocess.Popen(
                [self._launcher, "--", *map(str, command)],
                env=self.environment,
                start_new_session=True,
                preexec_fn=allow_inspection,  # noqa: PLW1509 (Tests start no threads before this.)
                **{"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, **arguments},
                **self._context,
            )
        self._servers.append(server)
        return server

    def serve(self, address, *command):
        server = self.start(*command)
        self.wait_until(lambda: accepts(address), server)
        self.assert_protected(server.pid)
        return server

    def evaluate(self, *command):
        """Returns the one line that a program prints before it waits for the end of its input."""
        program = self.start(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        line = program.stdout.readline()
        assert line, f"status {program.wait(PATIENCE)}"
        self.assert_protected(program.pid)
        program.communicate(timeout=PATIENCE)
        assert program.returncode == 0
        return line.strip()

    def wait_until(self, condition, server=None):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert server is None or server.poll() is None, "the server has exited"
            assert time.monotonic() < deadline, "the server hangs"
            time.sleep(0.02)

    def assert_protected(self, pid):
        assert self._launch(["--check", pid]).endswith(f"malloc is Cling's, mode {self.mode}\n")

    def _launch(self, arguments, input=""):
        with self.log.open("a") as log:
            return subprocess.run(
                [self._launcher, *map(str, arguments)],
                env=self.environment,
                input=input,
                stdout=subprocess.PIPE,
                stderr=log,
                timeout=PATIENCE,
                check=True,
                **self._context,
            ).stdout
