"""One contender catching up on one backlog.

The C programs are timed from their launch. A peer is timed from its first removal, which leaves out its start-up.
The clock stops when Redis shows the last row dealt with; CPU time counts on until second deletes are done too.
"""

import time
from dataclasses import dataclass, field

from bench.backlog import Backlog
from bench.context import BenchError, Child, Context, spawn, timed
from bench.effects import Effect, populate
from bench.peers import Peer
from bench.resp import Command, encode
from bench.results import Figures
from bench.servers import Redis
from bench.sidecar import Settings, Sidecar

# No load has this row, so whoever removes its key has swept instead of reading.
UNCHANGED_ROW = 0


@dataclass(frozen=True)
class Race:
    context: Context
    backlog: Backlog
    redis: Redis
    effect: Effect
    settings: Settings = field(default_factory=dict)
    all_cached: bool = False  # both keys of every row of bench.users, and not only a sample

    def prepare(self) -> None:
        self.backlog.warm()
        self.redis.flush()
        self.effect.cache(self.redis, [UNCHANGED_ROW, *self.backlog.sample()])
        if self.all_cached:
            rows = self.backlog.row_of(self.backlog.first_change), self.backlog.load.last_id
            populate(self.redis, "user:", "", *rows)
            populate(self.redis, "user:email:user", "@example.com", *rows)

    def finish(self, child: Child) -> float:
        """Waits until the contender has done its job, and returns when that was."""
        for rows in [self.backlog.load.last_id], self.backlog.sample():
            finished = self._await_removal(child, rows, "the keys to go")
        if not self.effect.cached(self.redis, [UNCHANGED_ROW]):
            raise BenchError(f"the key of a row that never changed was removed:\n{child.log_tail()}")
        return finished

    def _await_removal(self, child: Child, rows: list[int], what: str) -> float:
        asked = 0.0

        def gone() -> bool:
            nonlocal asked
            asked = time.perf_counter()
            return not self.effect.cached(self.redis, rows)

        child.wait_for(gone, what)
        # Asking about many rows takes a while, and asking about one may wait behind the removal itself.
        return asked if len(rows) > 1 else time.perf_counter()

    def _figures(self, child: Child, seconds: float, earlier_cpu_s: float = 0) -> Figures:
        changes = self.backlog.changes
        cpu_us = (child.cpu_seconds() - earlier_cpu_s) * 1e6 / changes
        return {"rate": changes / seconds, "seconds": seconds, "cpu_us": cpu_us, "peak_mb": child.peak_mb()}

    def _reader(self, mode: str, *more: int) -> Figures:
        backlog = self.backlog
        program = self.context.build / "bench/bare/reader"
        command = [str(word) for word in (program, mode, backlog.mysql.port, backlog.file, backlog.offset, *more)]
        began = time.perf_counter()
        with spawn(command, self.context.scratch / "reader.log", talks=True) as child:
            child.hear()
            figures = self._figures(child, time.perf_counter() - began)
            if mode == "delete":
                self.finish(child)
            return figures

    def bare(self) -> Figures:
        return self._reader("discard")

    def loop(self) -> Figures:
        self.prepare()
        return self._reader("delete", self.redis.port)

    def pipe(self, commands: list[Command]) -> Figures:
        """What Redis alone needs for the commands that these rows come to."""
        self.prepare()
        command = ["redis-cli", "-s", self.redis.nodes[0].socket_path, "--pipe"]
        seconds = timed(command, b"".join(map(encode, commands)))
        return {"rate": self.backlog.changes / seconds, "seconds": seconds}

    def _unstale(self, more: Settings) -> Figures:
        self.prepare()
        settings = {"redis": self.redis.settings, "rules": self.backlog.load.rules, **self.settings, **more}
        sidecar = Sidecar(self.context, self.backlog.mysql, settings, self.backlog.state)
        began = time.perf_counter()
        with sidecar.start() as child:
            seconds = self.finish(child) - began
            sidecar.settle()
            return self._figures(child, seconds)

    def off(self) -> Figures:
        return self._unstale({"second_delete": "off"})

    def default(self) -> Figures:
        return self._unstale({})

    def peer(self, peer: Peer) -> Figures:
        self.prepare()
        backlog = self.backlog
        with peer.read("catch-up", backlog.mysql, (backlog.file, backlog.offset), self.redis) as child:
            began = self._await_removal(child, [backlog.row_of(backlog.first_change)], "the first key to go")
            earlier_cpu_s = child.cpu_seconds()
            return self._figures(child, self.finish(child) - began, earlier_cpu_s)
