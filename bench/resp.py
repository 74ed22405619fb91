"""Enough of a Redis client to set a run up and check it, on one node or a Cluster."""

import binascii
import socket
from collections.abc import Iterable, Sequence
from typing import Any

from bench.context import BenchError

Command = Sequence[str | int]
SLOTS = 16384


def encode(command: Command) -> bytes:
    words = [str(word).encode() for word in command]
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(word), word) for word in words)


class Node:
    def __init__(self, socket_path: str) -> None:
        self.socket_path = socket_path
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(socket_path)
            self.stream = connection.makefile("rwb")

    def __call__(self, *command: str | int) -> Any:
        return self.pipeline([command])[0]

    def pipeline(self, commands: Sequence[Command]) -> list[Any]:
        self.stream.write(b"".join(map(encode, commands)))
        self.stream.flush()
        return [self._reply() for _ in commands]

    def _reply(self) -> Any:
        line = self.stream.readline().decode().rstrip("\r\n")
        kind, rest = line[:1], line[1:]
        if kind == "+":
            return rest
        if kind == ":":
            return int(rest)
        if kind == "$":
            return None if rest == "-1" else self.stream.read(int(rest) + 2)[:-2].decode(errors="replace")
        if kind == "*":
            return [self._reply() for _ in range(int(rest))]
        raise BenchError(f"Redis: {rest or 'connection closed'}")


def slots_of(index: int, nodes: int) -> range:
    """The slots that the benchmark's Cluster gives to a node."""
    return range(index * SLOTS // nodes, (index + 1) * SLOTS // nodes)


def route(nodes: Sequence[Node], commands: Iterable[Command]) -> list[Any]:
    """Sends each command to the node of its key, which has no hash tag. The replies come in no fixed order."""
    shares: list[list[Command]] = [[] for _ in nodes]
    for command in commands:
        slot = binascii.crc_hqx(str(command[1]).encode(), 0) % SLOTS
        next(share for i, share in enumerate(shares) if slot in slots_of(i, len(nodes))).append(command)
    return [reply for node, share in zip(nodes, shares) for reply in node.pipeline(share)]
