"""Times small programs against an earlier release, and against the outside headers that they pull
in: compile_time.py INCLUDE EARLIER_INCLUDE"""

import re
import resource
import statistics
import subprocess
import sys

LOCK = 'redlock::Mutex mutex{server, "key"}; std::lock_guard lock{mutex};'
PROGRAMS = {
    "locks on a context, with `mutex.hpp`": ("mutex", "void f(redisContext* server) {"),
    "does the same with `redlock.hpp`": ("redlock", "void f(redisContext* server) {"),
    "locks on a `Client&` that another file made": ("redlock", "void f(redlock::Client& server) {"),
    "makes a Client": ("redlock", 'int main() { redlock::Client server{"redis://localhost"};'),
}
COMPILED = "-DREDLOCK_SEPARATE_COMPILATION"


def compiler(source: str, include: str, *flags: str) -> str:
    command = ["g++", "-std=c++20", "-I", include, "-x", "c++", "-", *flags]
    return subprocess.check_output(command, input=source, text=True)


def processor_time() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def seconds(source: str, include: str, *flags: str) -> float:
    start = processor_time()
    compiler(source, include, *flags, "-O2", "-c", "-o", "/dev/null")
    return processor_time() - start


def outside_headers(program: str, include: str) -> str:
    """A file that includes what the library's headers do in compiled mode, and nothing else."""
    lines: set[str] = set()
    ours = False
    for line in compiler(program, include, COMPILED, "-E", "-dI").splitlines():
        if marker := re.match(r'# \d+ "(.*)"', line):
            ours = marker[1].startswith(include)
        elif ours and re.match(r"#include <(?!redlock/)", line):
            lines.add(line)
    return "\n".join([*sorted(lines), ""])


def main() -> None:
    include, earlier = sys.argv[1:]
    print("| A file that | Seconds | In 0.2.0 | Ratio | Compiled mode | Its headers alone | Ratio |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    for name, (header, start) in PROGRAMS.items():
        program = f"#include <redlock/{header}.hpp>\n{start} {LOCK} }}\n"
        headers = outside_headers(program, include)
        rounds = [
            (
                seconds(program, include),
                seconds(program, earlier),
                seconds(program, include, COMPILED),
                seconds(headers, include),
            )
            for _ in range(3)
        ]
        now, before, compiled, alone = (statistics.median(column) for column in zip(*rounds))
        print(
            f"| {name} | {now:.1f} | {before:.1f} | {now / before:.2f} "
            f"| {compiled:.2f} | {alone:.2f} | {compiled / alone:.1f} |"
        )


if __name__ == "__main__":
    main()
