import contextlib
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest
from host import PATIENCE, free_port


class Nginx:
    def __init__(self, host):
        self.host = host
        self.address = ("127.0.0.1", free_port())
        # A binary upgrade executes argv[0] without searching PATH.
        self.command = ["/usr/sbin/nginx", "-p", host.folder, "-c", "nginx.conf", "-e", "stderr"]

    def configure(self, preamble, word):
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        self.host.write(
            "nginx.conf",
            f"""
            {preamble} worker_processes 2; pid nginx.pid; error_log stderr;
            events {{}}
            http {{
                access_log off;
                {" ".join(f"{kind}_temp_path {kind};" for kind in kinds)}
                server {{
                    listen 127.0.0.1:{self.address[1]};
                    location /direct {{ return 200 "{word} $arg_n"; }}
                    location / {{ proxy_pass http://127.0.0.1:{self.address[1]}/direct; }}
                }}
            }}""",
        )

    def get(self, number):
        url = f"http://127.0.0.1:{self.address[1]}/?n={number}"
        with build_opener(ProxyHandler({})).open(url, timeout=PATIENCE) as response:
            return response.read().decode()

    def assert_serves(self, word):
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(self.get, range(200))) == [f"{word} {n}" for n in range(200)]
        assert "exited on signal" not in self.host.read_log()

    def master(self):
        with contextlib.suppress(FileNotFoundError, ValueError):
            return int((self.host.folder / "nginx.pid").read_text())
        return None


def children(parent):
    found = set()
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(stat.read_bytes().rpartition(b")")[2].split()[1]) == parent:
                found.add(int(stat.parent.name))
    return found


def test_nginx_serves_across_a_reload(host):
    nginx = Nginx(host)
    nginx.configure("daemon off;", "first")
    master = host.serve(nginx.address, *nginx.command)
    nginx.assert_serves("first")
    old_workers = children(master.pid)
    nginx.configure("daemon off;", "second")
    master.send_signal(signal.SIGHUP)
    host.wait_until(lambda: not old_workers & children(master.pid), master)
    nginx.assert_serves("second")
    master.send_signal(signal.SIGQUIT)
    assert master.wait(PATIENCE) == 0


@pytest.mark.parametrize(
    ("preamble", "is_kept"), [("env LD_PRELOAD; env CLING_OPTIONS;", True), ("", False)]
)
def test_nginx_keeps_cling_across_a_binary_upgrade_only_when_told_to(host, preamble, is_kept):
    nginx = Nginx(host)
    nginx.configure(preamble, "first")
    # Only a daemon accepts the signal for an upgrade.
    host.run(*nginx.command)
    host.wait_until(nginx.master)
    old = nginx.master()
    try:
        nginx.assert_serves("first")
        os.kill(old, signal.SIGUSR2)
        host.wait_until(lambda: nginx.master() not in (old, None))
        nginx.assert_serves("first")
        # Not `cling-run --check`, from which Yama hides a process that has not opted in.
        assert ("libcling" in host.run("cat", f"/proc/{nginx.master()}/maps")) == is_kept
    finally:
        os.killpg(old, signal.SIGKILL)
