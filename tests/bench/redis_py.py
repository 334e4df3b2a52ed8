"""The workers of contest.cpp, with the Lock of redis-py.

redis_py.py DIRECTORY PORT WORKERS THREADS PAUSE HOLD START END
"""

import os
import random
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import redis

DIRECTORY = Path(sys.argv[1])
PORT, WORKERS, THREADS = map(int, sys.argv[2:5])
PAUSE, HOLD, START, END = map(float, sys.argv[5:9])


def compete(number: int) -> None:
    server = redis.Redis(host="127.0.0.1", port=PORT)
    server.ping()
    lock = server.lock("k", timeout=30, sleep=PAUSE)
    counter = os.open(DIRECTORY / "counter", os.O_RDWR)
    chance = random.Random(number)
    waits: list[float] = []
    time.sleep(max(START - time.monotonic(), 0))
    while (asked := time.monotonic()) < END:
        with lock:
            waits.append(1e3 * (time.monotonic() - asked))
            count = int.from_bytes(os.pread(counter, 8, 0), sys.byteorder)
            time.sleep(HOLD)
            os.pwrite(counter, (count + 1).to_bytes(8, sys.byteorder), 0)
        time.sleep(HOLD * chance.uniform(0, 4))
    (DIRECTORY / str(number)).write_text("\n".join(map(str, waits)))


def run_threads(first: int) -> None:
    with ThreadPoolExecutor(THREADS) as threads:
        list(threads.map(compete, range(first, first + THREADS)))


if __name__ == "__main__":
    with ProcessPoolExecutor(WORKERS // THREADS) as processes:
        list(processes.map(run_threads, range(0, WORKERS, THREADS)))
