"""How to tell from Redis alone that a contender has dealt with a row."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from bench.resp import Command, route
from bench.servers import Redis


@dataclass(frozen=True)
class Effect:
    fill: Callable[[int], list[Command]]  # caches a row
    probe: Callable[[int], Command]
    while_cached: object = 1  # what the probe answers until the row is dealt with

    def cache(self, redis: Redis, rows: Iterable[int]) -> None:
        route(redis.nodes, (command for row in rows for command in self.fill(row)))

    def cached(self, redis: Redis, rows: Iterable[int]) -> int:
        return route(redis.nodes, map(self.probe, rows)).count(self.while_cached)


def removal(key: Callable[[int], str]) -> Effect:
    return Effect(lambda row: [("SET", key(row), "cached")], lambda row: ("EXISTS", key(row)))


def populate(redis: Redis, prefix: str, suffix: str, first: int, last: int) -> None:
    """Sets many keys on a single node, faster than a client could send them."""
    script = "for i = tonumber(ARGV[3]), tonumber(ARGV[4]) do redis.call('SET', ARGV[1] .. i .. ARGV[2], 'cached') end"
    redis.nodes[0]("EVAL", script, 0, prefix, suffix, first, last)
