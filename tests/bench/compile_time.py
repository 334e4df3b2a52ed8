"""Times a minimal program against the outside headers that it pulls in: compile_time.py INCLUDE"""

import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

COMPILE = ["g++", "-std=c++20", "-I", sys.argv[1], "-x", "c++", "-"]
PROGRAM = """#include <redlock/mutex.hpp>
int main() {
    redlock::Mutex mutex{redisConnect("localhost", 6379), "key"};
    std::lock_guard lock{mutex};
}
"""


def compiler(source: str, *flags: str) -> str:
    return subprocess.check_output([*COMPILE, *flags], input=source, text=True)


def seconds(source: str, flags: list[str]) -> float:
    start = time.perf_counter()
    compiler(source, *flags)
    return time.perf_counter() - start


def outside_headers() -> str:
    ours = [Path(name) for name in compiler(PROGRAM, "-MM").split() if name.endswith(".hpp")]
    lines = re.findall(r"#include <(?!redlock/).*>", "".join(path.read_text() for path in ours))
    return "\n".join([*sorted(set(lines)), "int main() {}", ""])


def main() -> None:
    headers = outside_headers()
    print("| `g++` | Program, s | Its outside headers alone | Ratio |\n| --- | --- | --- | --- |")
    for flags in (["-fsyntax-only"], ["-c"], ["-c", "-O2"]):
        quiet = [*flags, "-o", "/dev/null"]
        rounds = [(seconds(PROGRAM, quiet), seconds(headers, quiet)) for _ in range(5)]
        program, alone = (statistics.median(column) for column in zip(*rounds))
        print(f"| `{' '.join(flags)}` | {program:.2f} | {alone:.2f} | {program / alone:.1f} |")


if __name__ == "__main__":
    main()
