"""Redis and nginx under load on the loopback interface. Their time is microseconds per request."""

import random
import re
import socket
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

from .allocators import ENVIRONMENT, Allocator
from .errors import BenchmarkError
from .model import Case, Metrics, Run, Settings
from .process import Command, output_of

HOST = "127.0.0.1"
START_SECONDS = 30
MEMORY = {
    "rss": "VmHWM",
    "resident": "VmRSS",
    "page_tables": "VmPTE",
    "address_space": "VmPeak",
    "huge_pages": "AnonHugePages",
}

NGINX_CONFIGURATION = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
  access_log off;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
  uwsgi_temp_path .; scgi_temp_path .;
  keepalive_requests 100;
  server {{ listen {host}:{port}; root .; {directives} }}
}}
"""


def free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        return int(probe.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


@contextmanager
def serving(command: Command, port: int, allocator: Allocator, folder: Path) -> Iterator[int]:
    """Yield the server's process ID once it accepts connections."""
    # Debian links Redis against jemalloc, so even glibc's malloc has to be preloaded.
    environment = ENVIRONMENT | {"LD_PRELOAD": "libc.so.6"} | allocator.variables
    with subprocess.Popen(
        [*allocator.launcher, *command], env=environment, cwd=folder, stdout=subprocess.DEVNULL
    ) as server:
        try:
            deadline = time.monotonic() + START_SECONDS
            while not is_listening(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise BenchmarkError(f"{command[0]} did not start under {allocator.name}")
                time.sleep(0.01)
            yield server.pid
        finally:
            server.kill()


def memory_of(pid: int) -> Metrics:
    try:
        text = "".join(Path(f"/proc/{pid}/{it}").read_text() for it in ("status", "smaps_rollup"))
    except ProcessLookupError:
        text = ""
    kib = dict(re.findall(r"(\w+):\s+(\d+) kB", text))
    if not kib.keys() >= set(MEMORY.values()):
        raise BenchmarkError("the server has exited")
    return {metric: int(kib[name]) / 1024 for metric, name in MEMORY.items()}


def resp(words: list[str]) -> bytes:
    """An array of strings in Redis's protocol."""
    return "".join([f"*{len(words)}\r\n", *(f"${len(it)}\r\n{it}\r\n" for it in words)]).encode()


def redis_requests(count: int) -> Iterator[bytes]:
    """The same mix of reads, writes and deletions every time, so the final data can be checked."""
    choose = random.Random(1)
    mix = [
        "SET s{key} {value}",
        "GET s{key}",
        "APPEND s{key} {value}",
        "DEL s{key}",
        "LPUSH l{group} {value}",
        "RPOP l{group}",
        "HSET h{group} {key} {value}",
        "SADD m{group} k{key}",
        "ZADD z{group} {key} k{key}",
    ]
    for template in choose.choices(mix, k=count):
        key, value = choose.randrange(100_000), "v" * choose.randrange(8, 200)
        yield resp(template.format(key=key, group=key % 500, value=value).split())


@contextmanager
def serving_redis(settings: Settings, allocator: Allocator) -> Iterator[tuple[int, int]]:
    """Yield the server's process ID, and its port."""
    port = free_port()
    command = f"redis-server --bind {HOST} --port {port} --enable-debug-command local".split()
    with serving([*command, "--save", ""], port, allocator, settings.scratch) as pid:
        yield pid, port


@contextmanager
def serving_nginx(
    settings: Settings, allocator: Allocator, directives: str = ""
) -> Iterator[tuple[int, int]]:
    """Yield the process ID and the port of a server of the scratch folder."""
    folder, port = settings.scratch, free_port()
    configuration = NGINX_CONFIGURATION.format(host=HOST, port=port, directives=directives)
    (folder / "nginx.conf").write_text(configuration)
    command: Command = ["nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    with serving(command, port, allocator, folder) as pid:
        yield pid, port


def tail_latency(report: str) -> float:
    """The 99.9th percentile of one test of redis-benchmark, in microseconds."""
    steps = re.findall(r"([\d.]+)% <= ([\d.]+) milliseconds", report)
    return 1000 * min(float(limit) for share, limit in steps if float(share) >= 99.9)


def redis_load(settings: Settings, allocator: Allocator, count: int, batch: int) -> Run:
    """Fifty clients that each wait for the replies to a batch before they send again."""
    count = count // 100 if settings.quick else count
    load = f"-n {count} -P {batch} -c 50 -r 100000 -d 100 -t set,get,lpush,rpop,hset".split()
    with serving_redis(settings, allocator) as (pid, port):
        printed = output_of(["redis-benchmark", "-h", HOST, "-p", str(port), *load]).decode()
        tests = re.findall(r"(.*?)throughput summary: (\S+)", printed, re.DOTALL)
        metrics = {
            "time": statistics.mean(1e6 / float(rate) for _, rate in tests),
            "p999": statistics.mean(tail_latency(report) for report, _ in tests),
        }
        return Run(metrics | memory_of(pid))


def redis_pipe(settings: Settings, allocator: Allocator) -> Run:
    """One client that never waits, so the server spends little time in the kernel."""
    count = 5_000 if settings.quick else 500_000
    requests = settings.scratch / "redis-requests"
    if not requests.exists():
        requests.write_bytes(b"".join(redis_requests(count)))
    with serving_redis(settings, allocator) as (pid, port), requests.open("rb") as stream:
        client = ["redis-cli", "-h", HOST, "-p", str(port)]
        start = time.perf_counter()
        summary = output_of([*client, "--pipe"], stdin=stream)
        metrics = {"time": 1e6 * (time.perf_counter() - start) / count} | memory_of(pid)
        return Run(metrics, summary + output_of([*client, "DEBUG", "DIGEST"]))


def nginx(settings: Settings, allocator: Allocator) -> Run:
    (settings.scratch / "index.html").write_text("<p>A line of the page.</p>\n" * 150)
    with serving_nginx(settings, allocator) as (pid, port):
        load = output_of(["wrk", "-t1", "-c64", "-d1s", f"http://{HOST}:{port}/"]).decode()
        rate = re.search(r"Requests/sec:\s+([\d.]+)", load)
        if not rate or "Non-2xx" in load or "Socket errors" in load:
            raise BenchmarkError(f"nginx failed requests under {allocator.name}\n{load}")
        with closing(HTTPConnection(HOST, port)) as connection:
            connection.request("GET", "/")
            page = connection.getresponse().read()
        return Run({"time": 1e6 / float(rate[1])} | memory_of(pid), page)


def cases(settings: Settings) -> list[Case]:
    return [
        Case("redis_clients", partial(redis_load, settings, count=20_000, batch=1)),
        Case("redis_batches", partial(redis_load, settings, count=200_000, batch=16)),
        Case("redis_pipe", partial(redis_pipe, settings), checks_output=True),
        Case("nginx", partial(nginx, settings), checks_output=True),
    ]
