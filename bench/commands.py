"""The wide cases that are not a catch-up: sweeps, the retry topic, replay, and the start-up of the small commands."""

import itertools
import shutil
import time
from collections.abc import Iterator
from functools import partial

from bench import loads
from bench.backlog import Backlog, open_backlogs
from bench.catch_up import Race
from bench.context import INSTALLED, BenchError, Context, Words, run, timed
from bench.effects import populate, removal
from bench.live import Live, open_live
from bench.results import Figures, Result, Trial, interleave
from bench.servers import Redis, absent_redis, kafka_server, redis_server
from bench.sidecar import Sidecar

BUDGET_S = 10
SWEPT_RULES = [*loads.USER_RULES, {"table": "bench.seq", "delete": "item:<n>"}]


def _figures(count: int, seconds: float) -> Figures:
    return {"rate": count / seconds, "seconds": seconds}


def _time(count: int, command: Words, stdin: bytes = b"") -> Figures:
    return _figures(count, timed(command, stdin))


class _Sweep:
    def __init__(self, live: Live, keys: int) -> None:
        self.live = live
        self.keys = keys
        self.node = live.redis.nodes[0]

    def fill(self) -> None:
        if not self.node("EXISTS", "item:1") or self.node("DBSIZE") < self.keys:
            populate(self.live.redis, "item:", "", 1, self.keys)

    def scan(self) -> Figures:
        self.fill()
        return _time(self.keys, ["redis-cli", "-p", self.live.redis.port, "--scan", "--pattern", "item:*"])

    def unthrottled(self) -> Figures:
        self.fill()
        settings = {
            "redis": self.live.redis.settings,
            "rules": SWEPT_RULES,
            "second_delete": "off",
            "sweep_rate": "off",
        }
        sidecar = Sidecar(self.live.context, self.live.mysql, settings)
        figures = _time(self.keys, sidecar.command("sweep", "--table", "bench.seq"))
        if self.node("EVAL", "return #redis.call('KEYS', 'item:*')", 0):
            raise BenchError("the sweep left keys behind")
        return figures

    def latency(self, commits: int) -> Figures:
        """Of live changes, while the sidecar sweeps at its default rate."""
        with self.live.sidecar({"rules": SWEPT_RULES}) as (_, child):
            self.fill()
            size = self.node("DBSIZE")
            self.live.mysql.sql("TRUNCATE bench.seq")
            child.wait_for(lambda: self.node("DBSIZE") < size - 10, "the sweep to begin")
            return self.live.latency(commits)


def sweep(context: Context) -> Iterator[Result]:
    commits = context.scaled(3000, 500)
    with open_live(context) as live:
        for keys in context.scaled(500_000), context.scaled(5_000_000):
            case, size = _Sweep(live, keys), f"{keys:,} keys"
            quiet = partial(live.unstale_latency, {}, commits)
            yield interleave(
                context, "sweep latency", size, {"quiet": quiet, "default": partial(case.latency, commits)}, 0
            )
            live.redis.flush()
            yield interleave(context, "sweep", size, {"scan": case.scan, "off": case.unthrottled}, BUDGET_S)


class _Topic:
    """Fills a new topic on each run. The other three trials use the messages of the latest one."""

    numbers = itertools.count()

    def __init__(self, race: Race, broker: str) -> None:
        self.race = race
        self.broker = broker
        self.topic = ""

    def _name(self) -> str:
        return f"bench{next(self.numbers)}"

    def _kcat(self, *words: str) -> Words:
        return ["kcat", "-q", "-b", self.broker, *words]

    def _sidecar(self, redis: dict[str, str]) -> Sidecar:
        backlog = self.race.backlog
        kafka = {"brokers": [self.broker], "topic": self.topic, "group": self._name()}
        settings = {"redis": redis, "kafka": kafka, "rules": backlog.load.rules, "second_delete": "off"}
        return Sidecar(self.race.context, backlog.mysql, settings, backlog.state)

    def _create(self) -> str:
        """Creating a topic takes the broker a moment, which is nobody's to pay for."""
        topic = self._name()
        run(self._kcat("-P", "-t", topic, "-K", "\t"), b'redis\t{"version":1,"target":"redis","ops":[]}\n')
        return topic

    def fill(self) -> Figures:
        """Until the record with the last key can be read. Polling costs CPU, so the time is the broker's stamp on it."""
        self.topic = self._create()
        backlog = self.race.backlog
        last_key = f'"{backlog.load.key(backlog.load.last_id)}"'
        stamps_ms: list[int] = []

        def arrived() -> bool:
            time.sleep(0.3)
            records = run(self._kcat("-C", "-t", self.topic, "-o", "-8", "-e", "-f", "%T %s\n")).splitlines()
            stamps_ms.extend(int(record.split()[0]) for record in records if last_key in record)
            return bool(stamps_ms)

        sidecar = self._sidecar(absent_redis())
        began = time.time()
        with sidecar.start() as child:
            child.wait_for(arrived, "the last key to reach the topic")
            return {**_figures(backlog.changes, stamps_ms[0] / 1000 - began), "peak_mb": child.peak_mb()}

    def kcat_fill(self) -> Figures:
        messages = run(self._kcat("-C", "-t", self.topic, "-e")).encode()
        return _time(self.race.backlog.changes, self._kcat("-P", "-t", self._create()), messages)

    def drain(self) -> Figures:
        self.race.prepare()
        worker = self._sidecar(self.race.redis.settings)
        began = time.perf_counter()
        with worker.start("retry") as child:
            return {**_figures(self.race.backlog.changes, self.race.finish(child) - began), "peak_mb": child.peak_mb()}

    def kcat_drain(self) -> Figures:
        command = self._kcat("-C", "-t", self.topic, "-e", "-X", "fetch.wait.max.ms=5")
        return _time(self.race.backlog.changes, command)


def kafka(context: Context) -> Iterator[Result]:
    load = loads.distinct_rows(context)
    with open_backlogs(context, load) as backlogs, redis_server(context) as redis, kafka_server(context) as broker:
        for backlog in backlogs.tenth, backlogs.whole:
            topic, size = (
                _Topic(Race(context, backlog, redis, removal(load.key)), broker),
                f"{backlog.changes - 1:,} rows",
            )
            topic.fill()
            yield interleave(context, "kafka fill", size, {"kcat": topic.kcat_fill, "off": topic.fill}, BUDGET_S)
            yield interleave(context, "kafka drain", size, {"kcat": topic.kcat_drain, "off": topic.drain}, BUDGET_S)


def _replay(race: Race, sidecar: Sidecar) -> Figures:
    race.prepare()
    figures = _time(race.backlog.changes, sidecar.command("replay", "--file", *race.backlog.files()))
    if race.effect.cached(race.redis, race.backlog.sample()):
        raise BenchError("the replay left keys behind")
    return figures


def replay(context: Context) -> Iterator[Result]:
    # Of the servers that `make setup` installs, only MySQL 5.7 comes with this tool.
    tool = shutil.which("mysqlbinlog") or str(INSTALLED / "mysql-5.7/bin/mysqlbinlog")
    load = loads.distinct_rows(context)
    with open_backlogs(context, load) as backlogs, redis_server(context) as redis:
        for backlog in backlogs.tenth, backlogs.whole:
            settings = {"redis": redis.settings, "rules": load.rules, "second_delete": "off"}
            sidecar = Sidecar(context, backlog.mysql, settings, backlog.state)
            trials: dict[str, Trial] = {
                "mysqlbinlog": partial(_time, backlog.changes, [tool, "--no-defaults", "-v", *backlog.files()]),
                "off": partial(_replay, Race(context, backlog, redis, removal(load.key)), sidecar),
            }
            yield interleave(context, "replay", f"{backlog.changes - 1:,} rows", trials, BUDGET_S)


def start_up(context: Context, size: str, backlog: Backlog, redis: Redis) -> Iterator[Result]:
    def seconds(command: Words) -> Trial:
        return lambda: {"seconds": timed(command)}

    def columns(tables: str) -> Trial:
        query = f"SELECT * FROM information_schema.columns WHERE table_schema = 'bench' AND table_name {tables}"
        return seconds([*backlog.mysql.client(), "-e", query])

    redis.flush()
    # `check` looks for the keys of each rule.
    removal(backlog.load.key).cache(redis, backlog.sample())
    sidecar = Sidecar(context, backlog.mysql, {"redis": redis.settings, "rules": backlog.load.rules})
    cases = {
        "check": {"client": columns("LIKE 't%'"), "default": seconds(sidecar.command("check"))},
        "explain": {
            "client": columns("= 't0_0'"),
            "default": seconds(sidecar.command("explain", "bench.t0_0", "id=1")),
        },
        "status": {"version": seconds([context.unstale, "--version"]), "default": seconds(sidecar.command("status"))},
    }
    with sidecar.ready():
        sidecar.settle()
        for name, trials in cases.items():
            yield interleave(context, name, size, trials, BUDGET_S)
