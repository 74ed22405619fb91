"""`make bench`: unstale beside the bare clients and the peers."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from bench import loads
from bench.backlog import open_backlogs
from bench.catch_up import Race
from bench.context import Context
from bench.effects import removal
from bench.live import open_live
from bench.peers import Peer
from bench.results import Result, Trial, interleave
from bench.servers import redis_server

OFF = {"second_delete": "off"}


def _catch_up(make_load: Callable[[Context], loads.Load], context: Context) -> Iterator[Result]:
    load = make_load(context)
    with open_backlogs(context, load) as backlogs, redis_server(context) as redis, ExitStack() as jvms:
        whole = Race(context, backlogs.whole, redis, removal(load.key))
        tenth = replace(whole, backlog=backlogs.tenth)
        trials: dict[str, Trial] = {"bare": whole.bare, "loop": whole.loop, "off": whole.off, "default": whole.default}
        # The slow peers get a tenth of the load: all of it would take minutes a run.
        for name, race in ("connector", whole), ("canal-decoder", whole), ("canal", tenth), ("debezium", tenth):
            if context.wants(name):
                peer = Peer(context, name, race.backlog.mysql, jvms)
                tenth.peer(peer)
                trials[name] = partial(race.peer, peer)
        yield interleave(context, load.name, f"{load.changes:,} updates, {load.per_commit:,} a commit", trials)


def _latency(context: Context) -> Iterator[Result]:
    commits = context.scaled(4000, 500)
    with open_live(context) as live, ExitStack() as jvms:
        trials: dict[str, Trial] = {
            "loop": partial(live.loop_latency, commits),
            "off": partial(live.unstale_latency, OFF, commits),
            "default": partial(live.unstale_latency, {}, commits),
        }
        for name in filter(context.wants, ("connector", "canal-decoder", "canal", "debezium-defaults")):
            trials[name] = partial(live.peer_latency, Peer(context, name, live.mysql, jvms), commits)
            trials[name]()
        yield interleave(context, "latency", f"{commits:,} commits, 1,000 a second", trials)


def _idle(context: Context) -> Iterator[Result]:
    seconds = context.scaled(10, 2)
    with open_live(context) as live:
        trials = {"off": partial(live.idle, OFF, seconds), "default": partial(live.idle, {}, seconds)}
        yield interleave(context, "idle", f"{seconds} s", trials, budget_s=0)


CASES: dict[str, Callable[[Context], Iterator[Result]]] = {
    "large": partial(_catch_up, loads.large_commits),
    "single": partial(_catch_up, loads.single_rows),
    "latency": _latency,
    "idle": _idle,
}
