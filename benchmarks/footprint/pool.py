"""A pool of threads that parse, search and compress documents: `pool.py NAME=NUMBER...`."""

import json
import random
import re
import sys
import threading
import zlib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor


def handle(seed: int, records: int) -> int:
    """Do the work of one request, and return a checksum that depends only on the arguments."""
    choose = random.Random(seed)
    rows = [
        {
            "id": index,
            "text": f"word{choose.randrange(50)} " * choose.randrange(1, 60),
            "scores": [choose.random() for _ in range(choose.randrange(12))],
        }
        for index in range(choose.randrange(1, records + 1))
    ]
    text = json.dumps(rows)
    ranked = sorted(json.loads(text), key=lambda row: sum(row["scores"]))
    words = Counter(re.findall(r"word\d+", text))
    page = "\n".join(f"<li>{row['id']}: {row['text'].title()}</li>" for row in ranked)
    return zlib.crc32(zlib.compress(f"{page}{words.most_common(5)}".encode(), 1))


def main(threads: int, tasks: int, records: int) -> None:
    # The pool starts a thread only while all the others are busy.
    all_started = threading.Barrier(threads)
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(lambda _: all_started.wait(), range(threads)))
        for first in range(0, tasks, 4 * threads):
            seeds = range(first, min(first + 4 * threads, tasks))
            list(pool.map(lambda seed: handle(seed, records), seeds))


if __name__ == "__main__":
    main(**{name: int(value) for name, value in (word.split("=") for word in sys.argv[1:])})
