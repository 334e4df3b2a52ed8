"""dialect.py PORT SERVER_PORT HABIT...

A loopback relay that gives a real Redis the habits of other servers. dialect.hpp lists them.
Replies pass unchanged: a script gets dialect.lua in front of it, and a command that is to be
refused is replaced by a script that returns the error, which keeps the replies in order.
"""

import asyncio
import contextlib
import hashlib
import pathlib
import sys
from collections.abc import Awaitable, Callable

Words = list[bytes]


class Dialect:
    def __init__(self, habits: list[str]) -> None:
        self.habits = habits
        lines = pathlib.Path(__file__).with_suffix(".lua").read_text().splitlines()
        code = " ".join(line.strip() for line in lines if not line.strip().startswith("--"))
        names = ", ".join(f"{habit} = true" for habit in habits)
        self.prelude = f"local habits = {{{names}}} {code} ".encode()
        self.digests: dict[bytes, bytes] = {}

    def refusal(self, words: Words) -> str | None:
        name = words[0].upper()
        options = [word.upper() for word in words[1:]]
        if "no_wait" in self.habits and name == b"WAIT":
            return "ERR unknown command"
        if "no_time" in self.habits and name == b"TIME":
            return "ERR unknown command"
        if "no_pxat" in self.habits and name == b"SET" and b"PXAT" in options[2:]:
            return "ERR syntax error"
        if "no_tracking" in self.habits and [name, *options[:1]] == [b"CLIENT", b"TRACKING"]:
            return "ERR Client tracking is currently not supported for RESP2. Please use RESP3."
        return None

    def translate(self, words: Words) -> Words:
        if error := self.refusal(words):
            return [b"EVAL", b"return {err = ARGV[1]}", b"0", error.encode()]
        if words[0].upper() == b"EVAL":
            script = self.prelude + words[1]
            self.digests[digest_of(words[1])] = digest_of(script)
            return [words[0], script, *words[2:]]
        if words[0].upper() == b"EVALSHA":
            return [words[0], self.digests.get(words[1], b"0" * 40), *words[2:]]
        return words

    async def next_request(self, client: asyncio.StreamReader) -> bytes:
        words = []
        for _ in range(int((await client.readuntil())[1:])):
            size = int((await client.readuntil())[1:])
            words.append((await client.readexactly(size + 2))[:-2])
        words = self.translate(words)
        return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%b\r\n" % (len(w), w) for w in words)


def digest_of(script: bytes) -> bytes:
    return hashlib.sha1(script).hexdigest().encode()


async def forward(read: Callable[[], Awaitable[bytes]], target: asyncio.StreamWriter) -> None:
    with contextlib.closing(target), contextlib.suppress(OSError, EOFError):
        while data := await read():
            target.write(data)


async def main(port: int, server_port: int, dialect: Dialect) -> None:
    async def relay(client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        with contextlib.closing(to_client), contextlib.suppress(OSError):
            server, to_server = await asyncio.open_connection("127.0.0.1", server_port)
            await asyncio.gather(
                forward(lambda: dialect.next_request(client), to_server),
                forward(lambda: server.read(65536), to_client),
            )

    listener = await asyncio.start_server(relay, "127.0.0.1", port, backlog=512)
    await listener.serve_forever()


asyncio.run(main(int(sys.argv[1]), int(sys.argv[2]), Dialect(sys.argv[3:])))
