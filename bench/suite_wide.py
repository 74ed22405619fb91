"""`make bench-wide`: what unstale was not tuned for, small and ten times larger, beside its natural limit.

unstale runs with `second_delete: off` here, so that it does the same work as the limit.
"""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from bench import commands, loads
from bench.backlog import open_backlogs
from bench.catch_up import Race
from bench.context import BenchError, Context
from bench.effects import Effect, removal
from bench.resp import Command
from bench.results import Figures, Result, Trial, interleave
from bench.servers import redis_server

BUDGET_S = 6
UNLINK_SCRIPT = "return redis.call('UNLINK', KEYS[1])"


@dataclass(frozen=True)
class Case:
    load: Callable[[Context], loads.Load] = loads.distinct_rows
    actions: dict[str, Any] = field(default_factory=dict)  # for bench.users, in place of the load's rules
    effect: Effect | None = None  # by default the removal of the load's key
    redis_work: Callable[[int], list[Command]] | None = None  # for a row, where Redis is the limit and not MySQL
    topology: str = "single"
    all_cached: bool = False


def _off(case: Case, race: Race) -> Figures:
    figures = race.off()
    # A message leaves no key behind to look for.
    if "publish" in case.actions:
        calls = race.redis.nodes[0]("INFO", "commandstats").partition("cmdstat_publish:calls=")[2].partition(",")[0]
        if int(calls or 0) < race.backlog.changes:
            raise BenchError(f"only {calls or 0} messages were published for {race.backlog.changes} rows")
    return figures


def _catch_up(name: str, case: Case, context: Context) -> Iterator[Result]:
    load = case.load(context)
    rules = [{"table": "bench.users", **case.actions}] if case.actions else load.rules
    with (
        open_backlogs(context, load) as backlogs,
        redis_server(context, case.topology) as redis,
        redis_server(context) as plain,
    ):
        for backlog in backlogs.tenth, backlogs.whole:
            effect = case.effect or removal(load.key)
            race = Race(context, backlog, redis, effect, {"rules": rules, "sweep_rate": "off"}, case.all_cached)
            limit = replace(race, redis=plain)
            trials: dict[str, Trial]
            if case.redis_work:
                trials = {"pipe": partial(limit.pipe, [c for row in backlog.rows() for c in case.redis_work(row)])}
            elif case.all_cached or case.topology == "tls":
                trials = {"loop": limit.loop}
            else:
                trials = {"bare": limit.bare}
            trials["off"] = partial(_off, case, race)
            yield interleave(context, name, f"{backlog.changes - 1:,} rows", trials, BUDGET_S)


def _tables(context: Context) -> Iterator[Result]:
    for rules in 100, 1000:
        load = loads.many_tables(context, rules)
        size = f"{len(load.rules):,} rules, {len(load.rules) * 10:,} tables"
        with open_backlogs(context, load) as backlogs, redis_server(context) as redis:
            race = Race(context, backlogs.whole, redis, removal(load.key))
            yield interleave(context, "tables", size, {"bare": race.bare, "off": race.off}, BUDGET_S)
            yield from commands.start_up(context, size, backlogs.whole, redis)


def _email(row: int) -> str:
    return f"user{row}@example.com"


def _few_rows(context: Context) -> loads.Load:
    return loads.users(context, "few", 100_000, 100, 100_000)


CATCH_UPS = {
    "present": Case(all_cached=True),
    "columns": Case(loads.wide_rows),
    "blobs": Case(loads.blobs),
    "json": Case(loads.json_rows, effect=removal(lambda row: f"team:{row + 1}")),
    "charsets": Case(loads.charsets),
    "hashes": Case(
        actions={"delete": ["a:<email|md5>", "b:<email|sha1>", "c:<email|sha256>"]},
        effect=removal(lambda row: f"c:{hashlib.sha256(_email(row).encode()).hexdigest()}"),
    ),
    "compressed": Case(loads.compressed),
    "unruled": Case(loads.unruled),
    "hot": Case(loads.hot_row),
    "cluster": Case(
        topology="cluster", redis_work=lambda row: [("UNLINK", f"user:{row}"), ("UNLINK", f"user:email:{_email(row)}")]
    ),
    "tls": Case(topology="tls"),
    "hdel": Case(
        actions={"hdel": {"key": "users:<id|mod(64)>", "field": "<id>"}},
        effect=Effect(
            lambda row: [("HSET", f"users:{row % 64}", row, "cached")],
            lambda row: ("HEXISTS", f"users:{row % 64}", row),
        ),
        redis_work=lambda row: [("HDEL", f"users:{row % 64}", row)],
    ),
    "incr": Case(
        actions={"incr": "version:<id>"},
        effect=Effect(lambda row: [("SET", f"version:{row}", 0)], lambda row: ("GET", f"version:{row}"), "0"),
        redis_work=lambda row: [("INCR", f"version:{row}")],
    ),
    "publish": Case(
        actions={"delete": "user:<id>", "publish": {"channel": "users", "message": "<id>"}},
        redis_work=lambda row: [("UNLINK", f"user:{row}"), ("PUBLISH", "users", row)],
    ),
    "script": Case(
        _few_rows,
        actions={"script": {"lua": UNLINK_SCRIPT, "keys": ["user:<id>"]}},
        redis_work=lambda row: [("EVAL", UNLINK_SCRIPT, 1, f"user:{row}")],
    ),
    "tagged": Case(
        _few_rows,
        actions={"delete_tagged": "tag:<id>"},
        effect=Effect(
            lambda row: [("SET", f"page:{row}", "cached"), ("SADD", f"tag:{row}", f"page:{row}")],
            lambda row: ("EXISTS", f"page:{row}"),
        ),
        redis_work=lambda row: [("SMEMBERS", f"tag:{row}"), ("UNLINK", f"tag:{row}")],
    ),
    "matching": Case(
        # More patterns than this at once are widened to one sweep of their whole shape.
        lambda context: loads.users(context, "patterns", 9_000, 100, 9_000),
        actions={"delete_matching": "page:<id>:*"},
        effect=removal(lambda row: f"page:{row}:home"),
        redis_work=lambda row: [("UNLINK", f"page:{row}:home")],
    ),
}

CASES: dict[str, Callable[[Context], Iterator[Result]]] = {
    **{name: partial(_catch_up, name, case) for name, case in CATCH_UPS.items()},
    "tables": _tables,
    "sweep": commands.sweep,
    "kafka": commands.kafka,
    "replay": commands.replay,
}
