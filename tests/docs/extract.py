"""Writes the C++ blocks of Markdown pages as one source file: extract.py OUTPUT PAGE...

A block with `int main` is a program. Any other is the body of a function that has `context` and
`client` in scope.
"""

import re
import sys
from pathlib import Path

PRELUDE = """#include <redlock/redlock.hpp>
#include <redlock/tls.hpp>
"""
SCOPE = """using namespace std::chrono_literals;
extern redisContext* context;
extern redlock::Client client;
"""
INCLUDE = re.compile(r"^#include.*", re.MULTILINE)


def extract(pages: list[Path]) -> str:
    includes: list[str] = []
    bodies: list[str] = []
    for page in pages:
        text = page.read_text(encoding="utf-8")
        for block in re.finditer(r"^```cpp\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
            includes += INCLUDE.findall(block[1])
            line = text.count("\n", 0, block.start(1)) + 1
            code = f'#line {line} "{page}"\n' + INCLUDE.sub("", block[1])
            if "int main" not in code:
                code = f"{SCOPE}void body() {{\n{code}}}\n"
            code = code.replace("int main", "void main")
            bodies.append(f"namespace block{len(bodies)} {{\n{code}}}")
    if not bodies:
        sys.exit("the manual has no C++ blocks")
    return "\n".join([PRELUDE, *includes, *bodies, ""])


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(extract([Path(name) for name in sys.argv[2:]]), encoding="utf-8")
