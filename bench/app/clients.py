"""The shop's readers and its writer, and a watcher of Redis. Each runs in a process of its own and returns its log.

All times are time.monotonic(), which the processes share.
"""

import gc
import re
import socket
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from bench.app.shop import Shop, Write
from bench.context import spawn
from bench.resp import Command, Node, encode
from bench.servers import Mysql

READERS, READS_A_SECOND = 2, 4000
STOP_WATCHING = "bench:stop"
KEYS_AN_UNLINK = 1000


class Read(NamedTuple):
    at: float
    key: str
    value: str
    hit: bool


class Commit(NamedTuple):
    sent_at: float
    done_at: float


class Notice(NamedTuple):
    at: float
    key: str
    stored: bool  # or else removed


@dataclass(frozen=True)
class Servers:
    mysql: Mysql
    redis_socket: str


@contextmanager
def _session(mysql: Mysql, name: str) -> Iterator[Callable[[str], str]]:
    """Runs SQL that prints exactly one line, and returns that."""
    with spawn([*mysql.client(), "--unbuffered", "bench"], mysql.folder / f"{name}.log", talks=True) as client:

        def ask(sql: str) -> str:
            client.tell(f"{sql};")
            return client.hear().decode().rstrip("\n")

        yield ask


def sleep_until(moment: float) -> None:
    if (early_s := moment - time.monotonic()) > 0:
        time.sleep(early_s)


def read(servers: Servers, shop: Shop, reader: int, start: float, end: float, ttl_s: int) -> list[Read]:
    """Cache-aside. Each key has one reader, so the order of its fills is known."""
    gc.disable()
    log: list[Read] = []
    redis = Node(servers.redis_socket)
    with _session(servers.mysql, f"reader{reader}") as ask:
        for family, row, part in shop.reads(reader):
            key = family.key.format(id=row, part=part)
            if zlib.crc32(key.encode()) % READERS != reader:
                continue
            sleep_until(start + len(log) * READERS / READS_A_SECOND)
            if (now := time.monotonic()) >= end:
                break
            value = redis("GET", key)
            if not (hit := value is not None):
                value = ask(family.select(f"SELECT {row} AS n", part))
                commands: list[Command] = [("SADD", family.tag.format(id=row), key)] if family.tag else []
                redis.pipeline([*commands, ("SET", key, value, *(("EX", ttl_s) if ttl_s else ()))])
            log.append(Read(now, key, value, hit))
    return log


def write(servers: Servers, writes: list[Write], start: float, end: float, removals: list[list[str]]) -> list[Commit]:
    """After each commit it removes the keys that `removals` lists for it."""
    gc.disable()
    log = []
    redis = Node(servers.redis_socket)
    with _session(servers.mysql, "writer") as ask:
        for number, (step, keys) in enumerate(zip(writes, removals, strict=True)):
            sleep_until(start + (end - start) * number / len(writes))
            ask(f"{step.prepare}; SELECT 1")
            sent_at = time.monotonic()
            ask(f"{step.commit}; SELECT 1")
            log.append(Commit(sent_at, time.monotonic()))
            for first in range(0, len(keys), KEYS_AN_UNLINK):
                redis("UNLINK", *keys[first : first + KEYS_AN_UNLINK])
    return log


def watch(servers: Servers) -> list[Notice]:
    """Each SET and each removal that Redis announces, in Redis's order, until STOP_WATCHING is set."""
    gc.disable()
    chunks: list[tuple[float, bytes]] = []
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(servers.redis_socket)
        connection.sendall(encode(("SUBSCRIBE", "__keyevent@0__:set", "__keyevent@0__:del")))
        # It parses nothing yet, so that a burst does not make the next notices look late.
        tail = b""
        while STOP_WATCHING.encode() not in tail and (data := connection.recv(1 << 18)):
            chunks.append((time.monotonic(), data))
            tail = tail[-len(STOP_WATCHING) :] + data

    notices = []
    form = re.compile(rb"__keyevent@0__:(set|del)\r\n\$\d+\r\n([^\r]*)\r\n")
    unread = b""
    for at, data in chunks:
        unread, used = unread + data, 0
        for match in form.finditer(unread):
            notices.append(Notice(at, match[2].decode(), match[1] == b"set"))
            used = match.end()
        unread = unread[used:]
    return notices
