"""A load written into the binlog of a server of its own, and kept between invocations."""

import fcntl
import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.context import Context, say
from bench.loads import Load
from bench.servers import Mysql, absent_redis, mysql_server
from bench.sidecar import Sidecar

SAMPLES = 1000


@dataclass(frozen=True)
class Backlog:
    """The changes from one place in the log to its end."""

    load: Load
    mysql: Mysql
    first_change: int
    file: str
    offset: int
    state: Path  # of an unstale that stopped at that place

    @property
    def changes(self) -> int:
        return self.load.changes - self.first_change + 1

    def row_of(self, change: int) -> int:
        return change % self.load.table_rows + 1

    def rows(self) -> list[int]:
        return [*map(self.row_of, range(self.first_change, self.load.changes)), self.load.last_id]

    def sample(self) -> list[int]:
        """Ruled rows from all over the backlog."""
        changes = range(self.first_change, self.load.changes, self.changes // SAMPLES + 1)
        return sorted({self.load.last_id, *([] if self.load.only_last_is_ruled else map(self.row_of, changes))})

    def files(self) -> list[Path]:
        return sorted(file for file in (self.mysql.folder / "data").glob("binlog.0*") if file.name >= self.file)

    def warm(self) -> None:
        """Or whoever reads first would wait for the disk."""
        for file in self.files():
            with file.open("rb", buffering=0) as log:
                while log.read(1 << 20):
                    pass


@dataclass(frozen=True)
class Backlogs:
    whole: Backlog
    tenth: Backlog  # the last one


def create_tables(mysql: Mysql, load: Load) -> None:
    doubling = "".join(
        f"INSERT INTO seq SELECT n + {1 << bit} FROM seq WHERE n + {1 << bit} <= {load.last_id};"
        for bit in range(load.last_id.bit_length())
    )
    mysql.sql(
        f"""SET sql_log_bin = 0; CREATE DATABASE bench CHARACTER SET utf8mb4; USE bench;
            CREATE TABLE seq (n INT PRIMARY KEY); INSERT INTO seq VALUES (1); {doubling} {load.setup}
DELIMITER //
            CREATE PROCEDURE churn(i INT, stop INT, table_rows INT, per_commit INT) BEGIN
                DECLARE lo, hi INT;
                WHILE i < stop DO
                    SET lo = i % table_rows + 1, hi = lo + per_commit - 1, i = i + per_commit;
                    {load.commit}
                END WHILE;
            END//"""
    )


def _starts(load: Load) -> dict[str, int]:
    return {"whole": 0, "tenth": load.changes // 10 * 9}


def _generate(context: Context, mysql: Mysql, load: Load) -> dict[str, tuple[str, int]]:
    say(f"generating {load.changes:,} changes for the load '{load.name}'")
    create_tables(mysql, load)
    starts = _starts(load)
    positions = {}
    for (part, first), stop in zip(starts.items(), (starts["tenth"], load.changes)):
        mysql.sql("FLUSH BINARY LOGS")
        positions[part] = mysql.head()
        # With Redis down the state knows no node, so the Redis of a later run does not look like a replaced one.
        sidecar = Sidecar(context, mysql, {"redis": absent_redis(), "rules": load.rules})
        with sidecar.ready():
            pass
        sidecar.save_state(mysql.folder / part)
        mysql.sql(f"{load.session} CALL bench.churn({first}, {stop}, {load.table_rows}, {load.per_commit})")
    mysql.sql(f"CALL bench.churn({load.table_rows}, {load.last_id}, {load.last_id}, 1); FLUSH BINARY LOGS")
    return positions


def _folder(context: Context, load: Load) -> Path:
    recipe = repr((context.mysql_options, load.per_commit, load.table_rows, load.setup, load.commit, load.session))
    digest = hashlib.sha256(recipe.encode()).hexdigest()[:8]
    return context.cache / f"{context.mysql_kind}-{load.name}-{load.changes}-{digest}"


@contextmanager
def open_backlogs(context: Context, load: Load) -> Iterator[Backlogs]:
    folder = _folder(context, load)
    index = folder / "positions.json"
    with Path(f"{folder}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not index.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            # Stopping it flushes the tables, which would otherwise happen during the first runs.
            with mysql_server(context, folder) as mysql:
                positions = _generate(context, mysql, load)
            index.write_text(json.dumps(positions))
        positions = json.loads(index.read_text())
        with mysql_server(context, folder) as mysql:
            parts = {
                part: Backlog(load, mysql, first, positions[part][0], positions[part][1], folder / part)
                for part, first in _starts(load).items()
            }
            yield Backlogs(**parts)
