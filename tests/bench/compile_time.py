"""Times small programs against the outside headers that they pull in: compile_time.py INCLUDE"""

import re
import resource
import statistics
import subprocess
import sys
from pathlib import Path

COMPILE = ["g++", "-std=c++20", "-I", sys.argv[1], "-x", "c++", "-"]
ON_A_CONTEXT = """#include <redlock/mutex.hpp>
int main() {
    redlock::Mutex mutex{redisConnect("localhost", 6379), "key"};
    std::lock_guard lock{mutex};
}
"""
ON_A_CLIENT = """#include <redlock/redlock.hpp>
int main() {
    redlock::Mutex mutex{redlock::Client{"redis://localhost"}, "key"};
    std::lock_guard lock{mutex};
}
"""
MODES = {"Header-only": [], "Compiled": ["-DREDLOCK_SEPARATE_COMPILATION"]}


def compiler(source: str, *flags: str) -> str:
    return subprocess.check_output([*COMPILE, *flags], input=source, text=True)


def processor_time() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def seconds(source: str, flags: list[str]) -> float:
    start = processor_time()
    compiler(source, *flags, "-O2", "-c", "-o", "/dev/null")
    return processor_time() - start


def outside_headers(program: str, flags: list[str]) -> str:
    names = compiler(program, "-MM", *flags).split()
    ours = [Path(name) for name in names if name.endswith((".hpp", ".ipp"))]
    lines = re.findall(r"#include <(?!redlock/).*>", "".join(path.read_text() for path in ours))
    return "\n".join([*sorted(set(lines)), "int main() {}", ""])


def main() -> None:
    print("| Mode | Locks on | Seconds | Its outside headers alone | Ratio |")
    print("| --- | --- | --- | --- | --- |")
    for mode, flags in MODES.items():
        for name, program in (("A context", ON_A_CONTEXT), ("A Client", ON_A_CLIENT)):
            headers = outside_headers(program, flags)
            rounds = [(seconds(program, flags), seconds(headers, flags)) for _ in range(3)]
            whole, alone = (statistics.median(column) for column in zip(*rounds))
            print(f"| {mode} | {name} | {whole:.2f} | {alone:.2f} | {whole / alone:.1f} |")


if __name__ == "__main__":
    main()
