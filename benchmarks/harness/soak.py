"""Three servers under a paced load that changes over time. Every reply is checked."""

import gzip
import json
import random
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from tempfile import mkdtemp

from .allocators import Allocator
from .errors import BenchmarkError
from .footprint import SOURCES
from .model import Case, Run, Settings, Timeline
from .process import Command
from .servers import HOST, free_port, memory_of, resp, serving, serving_nginx, serving_redis

TICKS_PER_SECOND = 10
# Each server has this many patterns of load, the last of them quiet. A run has each one twice.
PATTERNS = 5
REPLY_SECONDS = 30
PARTLY_MAPPED = Path(
    "/sys/kernel/mm/transparent_hugepage/hugepages-2048kB/stats/nr_anon_partially_mapped"
)

# Sends one tick's requests in the pattern with that number, and returns how many it has checked.
Load = Callable[[int], int]
# Yields the server's process ID and its load.
Server = Callable[[Settings, Allocator], AbstractContextManager[tuple[int, Load]]]

# One failure ends the other runs too.
failed = threading.Event()


class WrongReplyError(Exception):
    pass


def expect(reply: bytes, wanted: bytes) -> None:
    if reply != wanted:
        raise WrongReplyError(f"got {reply[:100]!r} in place of {wanted[:100]!r}")


@dataclass(frozen=True)
class RedisValue:
    command: str
    count: int
    size: int
    serial: int

    def items(self) -> list[str]:
        return [f"{self.serial}:{index}".ljust(self.size, ".") for index in range(self.count)]

    def write(self, key: str) -> tuple[bytes, bytes]:
        """A request, and the reply to it."""
        words = self.items()
        if self.command in ("HSET", "ZADD"):
            words = [word for index, item in enumerate(words) for word in (str(index), item)]
        reply = "+OK" if self.command == "SET" else f":{self.count}"
        return resp([self.command, key, *words]), f"{reply}\r\n".encode()

    def read(self, key: str) -> tuple[bytes, bytes]:
        words = {
            "SET": ["MGET", key],
            "HSET": ["HMGET", key, *map(str, range(self.count))],
            "RPUSH": ["LRANGE", key, "0", "-1"],
            "ZADD": ["ZRANGE", key, "0", "-1"],
        }
        return resp(words[self.command]), resp(self.items())


@contextmanager
def redis(settings: Settings, allocator: Allocator) -> Iterator[tuple[int, Load]]:
    """Values of one type replace those of the last. The quiet pattern only deletes."""
    # The command, the most items, and the largest item.
    patterns = [("SET", 1, 8000), ("HSET", 20, 300), ("RPUSH", 30, 100), ("ZADD", 16, 400), None]
    choose = random.Random(1)
    stored: dict[str, RedisValue] = {}

    def exchanges(pattern: int) -> Iterator[tuple[bytes, bytes]]:
        for _ in range(60):
            key = f"key{choose.randrange(12_000)}"
            if old := stored.pop(key, None):
                yield old.read(key)
                yield resp(["UNLINK", key]), b":1\r\n"
            if shape := patterns[pattern]:
                command, *limits = shape
                count, size = (choose.randint(1, limit) for limit in limits)
                stored[key] = RedisValue(command, count, size, choose.getrandbits(24))
                yield stored[key].write(key)
        yield resp(["DBSIZE"]), f":{len(stored)}\r\n".encode()

    def load(pattern: int) -> int:
        requests, replies = zip(*exchanges(pattern), strict=True)
        with socket.create_connection((HOST, port), REPLY_SECONDS) as connection:
            connection.sendall(b"".join(requests))
            with connection.makefile("rb") as stream:
                for reply in replies:
                    expect(stream.read(len(reply)), reply)
        return len(replies)

    with serving_redis(settings, allocator) as (pid, port):
        yield pid, load


@dataclass(frozen=True)
class Request:
    path: str
    reply: bytes
    headers: dict[str, str]
    body: bytes | None = None


class Clients:
    """HTTP connections that stay open and take turns."""

    def __init__(self, port: int) -> None:
        self.port = port
        self.connections: deque[HTTPConnection] = deque()

    def resize(self, count: int) -> None:
        while len(self.connections) > count:
            self.connections.pop().close()
        while len(self.connections) < count:
            self.connections.append(HTTPConnection(HOST, self.port, REPLY_SECONDS))

    def exchange(self, count: int, requests: list[Request]) -> int:
        """Send all before reading any, so that the server has them at once."""
        self.resize(count)
        self.connections.rotate(len(requests))
        for connection, it in zip(self.connections, requests, strict=False):
            connection.request("POST" if it.body else "GET", it.path, it.body, it.headers)
        for connection, it in zip(self.connections, requests, strict=False):
            response = connection.getresponse()
            page = response.read()
            expect(gzip.decompress(page) if "Accept-Encoding" in it.headers else page, it.reply)
        return len(requests)


@contextmanager
def nginx(settings: Settings, allocator: Allocator) -> Iterator[tuple[int, Load]]:
    """Plain pages, compressed ones, long headers, and pages that nginx fetches from itself."""
    # The connections, the requests in a tick, the start of the path, and the headers.
    patterns: list[tuple[int, int, str, dict[str, str]]] = [
        (100, 10, "", {}),
        (20, 6, "", {"Accept-Encoding": "gzip"}),
        (60, 10, "", {"Cookie": "c" * 6000}),
        (30, 6, "/proxy", {}),
        (1, 1, "", {}),
    ]
    choose = random.Random(1)
    pages = [(f"/{n}.html", b"<p>A line of page %d.</p>\n" % n * 2**n) for n in range(13)]
    for path, page in pages:
        (settings.scratch / path[1:]).write_bytes(page)
    directives = """gzip on; proxy_max_temp_file_size 0;
                    location /proxy/ { rewrite ^/proxy(.*) $1 break;
                                       proxy_pass http://$server_addr:$server_port; }"""

    def load(pattern: int) -> int:
        count, requests, prefix, headers = patterns[pattern]
        chosen = choose.choices(pages, k=requests)
        return clients.exchange(count, [Request(prefix + it, page, headers) for it, page in chosen])

    with serving_nginx(settings, allocator, directives) as (pid, port):
        clients = Clients(port)
        yield pid, load
        clients.resize(0)


@contextmanager
def python(settings: Settings, allocator: Allocator) -> Iterator[tuple[int, Load]]:
    """Documents of one shape replace those of the last, and threads come and go."""
    # The connections, the most items in a document, and what an item is.
    patterns: list[tuple[int, int, Callable[[int], object]]] = [
        (64, 200, lambda n: {"id": n, "name": f"name {n}", "tags": [n, n + 1]}),
        (8, 60, lambda n: str(n) * (n % 400)),
        (48, 400, lambda n: [n / 8] * (n % 7)),
        (24, 3, lambda n: str(n) * (n % 8000)),
        (4, 1, lambda n: n),
    ]
    choose = random.Random(1)
    stored: dict[str, bytes] = {}

    def load(pattern: int) -> int:
        count, most, item = patterns[pattern]
        requests = []
        for key in choose.sample(range(800), 4):
            path, length = f"/{key}", choose.randint(1, most)
            body = json.dumps([item(choose.getrandbits(20)) for _ in range(length)]).encode()
            requests.append(Request(path, stored.get(path, b"null"), {}, body))
            stored[path] = body
        return clients.exchange(count, requests)

    port = free_port()
    clients = Clients(port)
    command: Command = ["env", "PYTHONMALLOC=malloc", "python3", SOURCES / "store.py"]
    with serving([*command, HOST, str(port)], port, allocator, settings.scratch) as pid:
        yield pid, load
        clients.resize(0)


def partly_mapped_mib() -> int:
    return 2 * int(PARTLY_MAPPED.read_text()) if PARTLY_MAPPED.exists() else 0


def drive(pid: int, load: Load, seconds: int, is_cling: bool) -> Run:
    """A server that falls behind still gets every request."""
    timeline: Timeline = []
    ticks, replies, huge_pages = seconds * TICKS_PER_SECOND, 0, 0.0
    start, of_others = time.monotonic(), partly_mapped_mib()
    for tick in range(ticks):
        if failed.wait(start + tick / TICKS_PER_SECOND - time.monotonic()):
            return Run({})
        replies += load(2 * PATTERNS * tick // ticks % PATTERNS)
        # The count is the whole machine's. Each server under Cling is charged all of it.
        of_others = min(of_others, partly_mapped := partly_mapped_mib())
        memory = memory_of(pid)
        huge_pages = max(huge_pages, memory["huge_pages"])
        held = memory["resident"] + (partly_mapped - of_others if is_cling else 0)
        timeline.append((time.monotonic() - start, held))
    memory = memory_of(pid) | {"huge_pages": huge_pages}
    peak = max(memory["rss"], *(mib for _, mib in timeline))
    return Run(memory | {"held": peak, "replies": replies}, timeline=timeline)


def run(server: Server, settings: Settings, allocator: Allocator) -> Run:
    settings = replace(settings, scratch=Path(mkdtemp(dir=settings.scratch)))
    try:
        with server(settings, allocator) as (pid, load):
            return drive(pid, load, settings.soak_seconds, allocator.is_cling)
    except (OSError, HTTPException, WrongReplyError, BenchmarkError) as error:
        failed.set()
        raise BenchmarkError(f"{server.__name__} under {allocator.name}: {error}") from error


def cases(settings: Settings) -> list[Case]:
    return [Case(it.__name__, partial(run, it, settings)) for it in (redis, nginx, python)]
