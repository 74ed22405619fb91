"""Contenders that follow a live server: the time from a commit to its key being gone, and the cost of idling."""

import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from bench import loads
from bench.backlog import create_tables
from bench.context import Child, Context, run, spawn
from bench.effects import removal
from bench.peers import Peer
from bench.results import Figures
from bench.servers import Mysql, Redis, mysql_server, redis_server
from bench.sidecar import Settings, Sidecar

MOST_COMMITS = 30_000


@dataclass(frozen=True)
class Live:
    context: Context
    mysql: Mysql
    redis: Redis

    def await_following(self, child: Child) -> None:
        row, effect = MOST_COMMITS + 1, removal(loads.user_key)
        effect.cache(self.redis, [row])
        self.mysql.sql(f"UPDATE bench.users SET visits = visits + 1 WHERE id = {row}")
        child.wait_for(lambda: not effect.cached(self.redis, [row]), "a first change to arrive")

    def latency(self, commits: int) -> Figures:
        program = self.context.build / "bench/bare/latency"
        output = run([program, self.mysql.port, self.redis.port, min(commits, MOST_COMMITS)])
        percentiles = statistics.quantiles(map(int, output.split()), n=100)
        return {"p50_us": percentiles[49], "p99_us": percentiles[98]}

    @contextmanager
    def sidecar(self, settings: Settings) -> Iterator[tuple[Sidecar, Child]]:
        self.redis.flush()
        settings = {"redis": self.redis.settings, "rules": loads.USER_RULES, **settings}
        sidecar = Sidecar(self.context, self.mysql, settings)
        with sidecar.ready() as child:
            self.await_following(child)
            sidecar.settle()
            yield sidecar, child

    def loop_latency(self, commits: int) -> Figures:
        program = self.context.build / "bench/bare/reader"
        command = [str(word) for word in (program, "follow", self.mysql.port, *self.mysql.head(), self.redis.port)]
        with spawn(command, self.context.scratch / "reader.log") as child:
            self.await_following(child)
            return self.latency(commits)

    def unstale_latency(self, settings: Settings, commits: int) -> Figures:
        with self.sidecar(settings):
            return self.latency(commits)

    def peer_latency(self, peer: Peer, commits: int) -> Figures:
        with peer.read("live", self.mysql, self.mysql.head(), self.redis) as child:
            self.await_following(child)
            return self.latency(commits)

    def idle(self, settings: Settings, seconds: float) -> Figures:
        with self.sidecar(settings) as (_, child):
            earlier_cpu_s = child.cpu_seconds()
            time.sleep(seconds)
            return {"cpu_percent": (child.cpu_seconds() - earlier_cpu_s) / seconds * 100, "peak_mb": child.peak_mb()}


@contextmanager
def open_live(context: Context) -> Iterator[Live]:
    with mysql_server(context, context.folder("mysql")) as mysql, redis_server(context) as redis:
        create_tables(mysql, replace(loads.single_rows(context), table_rows=MOST_COMMITS))
        yield Live(context, mysql, redis)
