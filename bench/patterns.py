"""`make bench-patterns`: `delete_matching` with the key index and without it, and scans of a Redis that is far away."""

import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager

from bench.context import BenchError, Child, Context, run
from bench.effects import populate
from bench.live import Live, open_live
from bench.report import heading_with_load, row_with_load
from bench.servers import relayed
from bench.sidecar import Settings, Sidecar

PAGES, PERIOD_US = 10, 5000
LIST_RULE = {"table": "bench.users", "delete_matching": "list:<id>:*"}


class _Bench:
    def __init__(self, live: Live) -> None:
        self.live = live
        self.node = live.redis.nodes[0]
        self.keys = live.context.scaled(2_000_000, 100 * PAGES)
        self.users = self.keys // 10 // PAGES
        populate(live.redis, "other:", "", 1, self.keys - self.users * PAGES)
        self.fill_lists()

    def fill_lists(self) -> None:
        for page in range(PAGES):
            populate(self.live.redis, "list:", f":page:{page}", 1, self.users)

    def info(self, section: str, field: str) -> str:
        return str(self.node("INFO", section).partition(f"{field}:")[2].partition("\r")[0])

    def scans(self) -> tuple[int, float]:
        """How many SCANs Redis has served, and in how many seconds."""
        fields = dict(item.split("=") for item in self.info("commandstats", "cmdstat_scan").split(",") if item)
        return int(fields.get("calls", 0)), int(fields.get("usec", 0)) / 1e6

    @contextmanager
    def sidecar(self, delay_ms: int, memory: str, settings: Settings) -> Iterator[tuple[Sidecar, Child]]:
        context = self.live.context
        with relayed(context, self.live.redis.port, delay_ms) as port:
            redis = {"url": f"redis://127.0.0.1:{port}", "index_memory": memory}
            sidecar = Sidecar(context, self.live.mysql, {"redis": redis, **settings})
            with sidecar.ready() as child:
                yield sidecar, child

    def patterns(self, delay_ms: int, memory: str) -> str:
        self.fill_lists()
        commits = min(4000, self.users)
        with self.sidecar(delay_ms, memory, {"rules": [LIST_RULE]}) as (sidecar, child):
            child.wait_for(lambda: memory == "off" or b"index of" in child.log.read_bytes(), "the index to load")
            index_bytes = sidecar.status()["index"]["bytes"]
            began, cpu_s, scans = time.perf_counter(), self.live.redis.cpu_seconds(), self.scans()[0]
            ports = self.live.mysql.port, self.live.redis.port
            output = run(
                [self.live.context.build / "bench/bare/latency", *ports, commits, PERIOD_US, "list:", ":page:0"]
            )
            share = (self.live.redis.cpu_seconds() - cpu_s) / (time.perf_counter() - began)
            scans = self.scans()[0] - scans
            sidecar.settle()
        self.node("CONFIG", "SET", "notify-keyspace-events", "")
        if self.node("EVAL", "return #redis.call('KEYS', 'list:*')", 0) != (self.users - commits) * PAGES:
            raise BenchError("the patterns did not take exactly their keys")
        key_bytes = sum(len(f"list:{user}:page:0") for user in range(1, self.users + 1)) * PAGES
        percentiles = statistics.quantiles(map(int, output.split()), n=100)
        return row_with_load(
            memory,
            f"{delay_ms} ms",
            f"{percentiles[49] / 1000:,.2f}",
            f"{percentiles[98] / 1000:,.2f}",
            f"{share:.1%}",
            f"{scans:,}",
            f"{index_bytes / key_bytes:.2f}x",
        )

    def truncate(self, sidecar: Sidecar, child: Child) -> tuple[float, float]:
        """Seconds until the one key of a table is gone, and until its sweep is done."""
        self.node("SET", "item:1", "cached")
        began = time.perf_counter()
        self.live.mysql.sql("TRUNCATE bench.seq")
        child.wait_for(lambda: not self.node("EXISTS", "item:1"), "the key to go")
        gone_s = time.perf_counter() - began
        while not sidecar.status()["rules"][-1]["sweeps"]:
            time.sleep(0.1)
        return gone_s, time.perf_counter() - began

    def scan(self, delay_ms: int, beside_large: bool) -> str:
        tables = [f"large{number}" for number in range(4 if beside_large else 0)]
        for table in tables:
            self.live.mysql.sql(f"CREATE TABLE bench.{table} (id INT PRIMARY KEY)")
            populate(self.live.redis, f"{table}:", "", 1, self.keys // 8)
        rules = [{"table": f"bench.{table}", "delete": f"{table}:<id>"} for table in tables]
        rules.append({"table": "bench.seq", "delete": "item:<n>"})
        keys = self.node("DBSIZE")
        with self.sidecar(delay_ms, "off", {"rules": rules, "second_delete": "off"}) as (sidecar, child):
            for table in tables:
                self.live.mysql.sql(f"ALTER TABLE bench.{table} ADD COLUMN extra INT")
            scan_s = self.scans()[1]
            gone_s, pass_s = self.truncate(sidecar, child)
            share = (self.scans()[1] - scan_s) / pass_s
        case = "Beside four large sweeps" if beside_large else "Alone"
        return row_with_load(case, f"{keys:,}", f"{delay_ms} ms", f"{gone_s:.1f} s", f"{pass_s:.1f} s", f"{share:.1%}")


def lines(context: Context) -> Iterator[str]:
    with open_live(context) as live:
        bench = _Bench(live)
        yield heading_with_load(
            "index_memory", "Added delay", "p50, ms", "p99, ms", "Redis's CPU", "SCANs", "Index to keys"
        )
        for delay_ms, memory in (0, "64MB"), (1, "64MB"), (0, "off"):
            yield bench.patterns(delay_ms, memory)
        bench.fill_lists()
        yield heading_with_load(
            "Sweep of one key", "Keys", "Added delay", "Key gone", "Sweep done", "Redis's time in SCAN"
        )
        for delay_ms, beside_large in (0, False), (1, False), (20, False), (0, True):
            yield bench.scan(delay_ms, beside_large)
