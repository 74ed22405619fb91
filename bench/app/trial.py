"""One run of the shop, on servers of its own, under one way of invalidating."""

import multiprocessing
import os
import re
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace

from bench.app import clients
from bench.app.seed import Seed
from bench.app.shop import RULES
from bench.app.staleness import Logs, Staleness, judge
from bench.context import BenchError, Child, Context, say, spawn
from bench.peers import admit_canal, java
from bench.servers import Mysql, Redis, redis_server, relayed
from bench.sidecar import Sidecar


@dataclass(frozen=True)
class Times:
    warm_up_s: int  # with writes, so that a JVM has compiled its hot code
    measured_s: int
    grace_s: int  # after the last write, for an invalidator that cannot tell when it is done
    ttl_s: int

    @staticmethod
    def scaled(context: Context) -> "Times":
        return Times(*map(context.scaled, (15, 60, 15, 60)))


@dataclass(frozen=True)
class Outcome:
    staleness: Staleness
    usage: dict[str, float]  # a second, while it was measured
    peak_mb: float | None
    load_average: float


@dataclass(frozen=True)
class _Invalidator:
    child: Child | None = None
    finish: Callable[[], None] = lambda: None


@contextmanager
def _unstale(context: Context, mysql: Mysql, redis_port: int) -> Iterator[_Invalidator]:
    sidecar = Sidecar(context, mysql, {"redis": {"url": f"redis://127.0.0.1:{redis_port}"}, "rules": RULES})
    with sidecar.ready() as child:
        child.wait_for(lambda: b"index of" in child.log.read_bytes(), "the index to load")
        yield _Invalidator(child, sidecar.settle)
        say(child.log_tail())  # it tells of each sweep, and why


@contextmanager
def _canal(context: Context, mysql: Mysql, redis_port: int) -> Iterator[_Invalidator]:
    admit_canal(mysql)
    command = [*java(context, "canal", "CanalShop"), mysql.port, *mysql.head(), redis_port]
    dumps = "SELECT 1 FROM information_schema.processlist WHERE command = 'Binlog Dump'"
    with spawn(command, context.folder("canal") / "log") as child:
        child.wait_for(lambda: mysql.sql(dumps), "Canal to connect")
        yield _Invalidator(child, lambda: time.sleep(Times.scaled(context).grace_s))


@contextmanager
def _start(context: Context, contender: str, mysql: Mysql, redis: Redis, delay_ms: int) -> Iterator[_Invalidator]:
    """Only the invalidator is far from the servers, so the shop and the measuring are the same in every run."""
    if contender in ("ideal", "ttl"):
        yield _Invalidator()
        return
    start = _canal if contender == "canal" else _unstale
    with (
        relayed(context, mysql.port, delay_ms) as mysql_port,
        relayed(context, redis.port, delay_ms) as redis_port,
        start(context, replace(mysql, port=mysql_port), redis_port) as invalidator,
    ):
        yield invalidator


def _usage(mysql: Mysql, redis: Redis, invalidator: _Invalidator) -> dict[str, float]:
    return {
        "mysql_cpu": mysql.cpu_seconds(),
        "mysql_queries": int(mysql.sql("SHOW GLOBAL STATUS LIKE 'Questions'")[0][1]),
        "redis_cpu": redis.cpu_seconds(),
        "redis_commands": int(re.findall(r"total_commands_processed:(\d+)", redis.nodes[0]("INFO", "stats"))[0]),
        "own_cpu": invalidator.child.cpu_seconds() if invalidator.child else 0,
    }


def _drive(seed: Seed, contender: str, mysql: Mysql, redis: Redis, invalidator: _Invalidator) -> Outcome:
    times, node = Times.scaled(seed.context), redis.nodes[0]
    servers = clients.Servers(mysql, node.socket_path)
    ttl_s = times.ttl_s if contender == "ttl" else 0
    removals = [list(changes) if contender == "ideal" else [] for changes in seed.changes]

    node("CONFIG", "SET", "notify-keyspace-events", "Eg$")
    with ProcessPoolExecutor(clients.READERS + 2, multiprocessing.get_context("spawn")) as pool:
        notices = pool.submit(clients.watch, servers)
        try:
            while not notices.done() and not node("PUBSUB", "NUMSUB", "__keyevent@0__:del")[1]:
                time.sleep(0.01)
            # Two seconds for the processes to start. With a TTL, the cache first reaches its steady size.
            reads_from = time.monotonic() + 2
            measured_from = reads_from + max(ttl_s, times.warm_up_s)
            end = measured_from + times.measured_s
            readers = [
                pool.submit(clients.read, servers, seed.shop, reader, reads_from, end, ttl_s)
                for reader in range(clients.READERS)
            ]
            writer = pool.submit(clients.write, servers, seed.writes, measured_from - times.warm_up_s, end, removals)

            clients.sleep_until(measured_from)
            before = _usage(mysql, redis, invalidator)
            clients.sleep_until(end)
            after, load_average = _usage(mysql, redis, invalidator), os.getloadavg()[0]
            commits, reads = writer.result(), [read for reader in readers for read in reader.result()]
            invalidator.finish()
        finally:
            watched_until = time.monotonic()
            node("SET", clients.STOP_WATCHING, "")
        logs = Logs(reads, commits, notices.result(), measured_from, watched_until, ttl_s)

    if commits[-1].done_at > end + 1:
        raise BenchError("the writer could not keep its pace")
    if invalidator.child:
        invalidator.child.check_alive()
    usage = {name: (after[name] - before[name]) / times.measured_s for name in after}
    return Outcome(judge(seed, logs), usage, invalidator.child.peak_mb() if invalidator.child else None, load_average)


def run(seed: Seed, contender: str, delay_ms: int) -> Outcome:
    with seed.mysql() as mysql, redis_server(seed.context) as redis:
        if contender != "ttl":
            seed.fill(redis)
        with _start(seed.context, contender, mysql, redis, delay_ms) as invalidator:
            return _drive(seed, contender, mysql, redis, invalidator)
