"""Sets what Redis held against what MySQL held, from the logs of one run. The invalidator has no say in it.

An entry is stale from the moment that a COMMIT which changes it is sent, until the last moment at which Redis holds an
older value of it. So a reader that stores an old value after the removal prolongs it.
"""

import bisect
import math
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field

from bench.app.clients import Commit, Notice, Read
from bench.app.seed import Seed
from bench.context import BenchError


@dataclass(frozen=True)
class Logs:
    reads: list[Read]
    commits: list[Commit]
    notices: list[Notice]
    measured_from: float  # what comes before is the warm-up
    watched_until: float
    ttl_s: int  # with a TTL the cache starts empty, and without one full


@dataclass
class Tally:
    """For one kind of change."""

    stale_s: list[float] = field(default_factory=list)
    unfinished_s: list[float] = field(default_factory=list)  # still stale when the run ended
    stale_reads: int = 0
    # These two include the warm-up, since a removal may come long after its change. An expiry is no removal.
    changed: int = 0
    removed: int = 0

    def percentile(self, percent: int) -> tuple[float, bool]:
        """Seconds, and whether the truth may be more, because of entries that were still stale."""
        spans = sorted(self.stale_s + self.unfinished_s)
        value = spans[math.ceil(len(spans) * percent / 100) - 1]
        return value, value >= min(self.unfinished_s, default=math.inf)


@dataclass(frozen=True)
class Staleness:
    kinds: dict[str, Tally]
    reads: int
    hits: int


@dataclass
class _Entry:
    version: int  # how many changes of its key the value shows
    gone_at: float


class _History:
    """Each value that a key had in MySQL, and each entry that it had in Redis. Only for keys that change."""

    def __init__(self, first_value: str, cached: bool) -> None:
        self.versions = {first_value: 0}
        self.commits: list[Commit] = []
        self.entries = [_Entry(0, math.inf)] if cached else []
        self.fills: deque[Read] = deque()

    def version_of(self, read: Read) -> int:
        if read.value not in self.versions:
            raise BenchError(f"{read.key} was read as {read.value!r}, which it never was in MySQL")
        return self.versions[read.value]

    def hear(self, notice: Notice, ttl_s: int) -> None:
        if self.entries:
            self.entries[-1].gone_at = min(self.entries[-1].gone_at, notice.at)
        if notice.stored:
            # Redis announces an expiry only when it comes across the key, which may be much later.
            self.entries.append(_Entry(self.version_of(self.fills.popleft()), notice.at + (ttl_s or math.inf)))

    def fresh_at(self, version: int) -> float:
        """From when on Redis never held a value from before this version."""
        return max((entry.gone_at for entry in self.entries if entry.version < version), default=0)

    def is_outdated(self, read: Read) -> bool:
        return self.version_of(read) < bisect.bisect(self.commits, read.at, key=lambda commit: commit.done_at)


def _histories(seed: Seed, logs: Logs) -> dict[str, _History]:
    histories = {key: _History(value, not logs.ttl_s) for key, value in seed.first_values.items()}
    for changes, commit in zip(seed.changes, logs.commits, strict=True):
        for key, value in changes.items():
            histories[key].commits.append(commit)
            histories[key].versions[value] = len(histories[key].commits)
    for read in logs.reads:
        if not read.hit and read.key in histories:
            histories[read.key].fills.append(read)
    for notice in logs.notices:
        if notice.key in histories:
            histories[notice.key].hear(notice, logs.ttl_s)
    if any(history.fills for history in histories.values()):
        raise BenchError("the watcher missed some of Redis's notices")
    return histories


def judge(seed: Seed, logs: Logs) -> Staleness:
    histories = _histories(seed, logs)
    kind_of = {family.key.split(":")[0]: kind for kind, family in seed.shop.families.items()}
    kinds: dict[str, Tally] = defaultdict(Tally)
    for key, history in histories.items():
        tally = kinds[kind_of[key.split(":")[0]]]
        for version, commit in enumerate(history.commits, 1):
            fresh_at = history.fresh_at(version)
            if fresh_at <= commit.sent_at:
                continue  # it was not cached
            tally.changed += 1
            if commit.sent_at < logs.measured_from:
                continue
            if fresh_at == math.inf:
                tally.unfinished_s.append(logs.watched_until - commit.sent_at)
            else:
                tally.stale_s.append(fresh_at - commit.sent_at)

    removals = Counter(notice.key.split(":")[0] for notice in logs.notices if not notice.stored)
    for start, kind in kind_of.items():
        kinds[kind].removed = removals[start]

    reads = [read for read in logs.reads if read.at >= logs.measured_from]
    hits = [read for read in reads if read.hit]
    for read in hits:
        if read.key in histories and histories[read.key].is_outdated(read):
            kinds[kind_of[read.key.split(":")[0]]].stale_reads += 1
    return Staleness({kind: kinds[kind] for kind in seed.shop.families}, len(reads), len(hits))
