"""What every run starts from: a data folder, a full cache, and what each write does to the entries.

That last part comes from MySQL. The writes are made once beforehand, and after each the shop's own queries are run.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.app.shop import Family, Shop, Write
from bench.context import BenchError, Context, run, say
from bench.resp import encode
from bench.servers import Mysql, Redis, mysql_server

END = "end of result"


@dataclass(frozen=True)
class Seed:
    context: Context
    shop: Shop
    writes: list[Write]
    changes: list[dict[str, str]]  # for each write, the keys whose value it changes, with their new values
    first_values: dict[str, str]  # of those keys
    folder: Path

    @contextmanager
    def mysql(self) -> Iterator[Mysql]:
        """A server with the rows as they were before the writes, all of them in memory."""
        with _copy_of(self.context, self.folder) as mysql:
            scans = [f"CHECKSUM TABLE {name}" for name, *_ in self.shop.tables()]
            for table, index in ("products", "brand_id"), ("cart_items", "cart_id"), ("reviews", "product_id"):
                scans.append(f"SELECT SUM({index}) FROM {table} FORCE INDEX ({index})")
            mysql.sql(f"USE bench; {'; '.join(scans)}")
            yield mysql

    def fill(self, redis: Redis) -> None:
        run(["redis-cli", "-s", redis.nodes[0].socket_path, "--pipe"], (self.folder / "cache").read_bytes())


@contextmanager
def _copy_of(context: Context, original: Path) -> Iterator[Mysql]:
    folder = context.folder("mysql")
    shutil.copytree(original / "data", folder / "data")
    with mysql_server(context, folder) as mysql:
        yield mysql
    shutil.rmtree(folder)


def _create_tables(mysql: Mysql, shop: Shop) -> None:
    most = max(rows for *_, rows in shop.tables())
    script = [
        "SET sql_log_bin = 0, foreign_key_checks = 0; CREATE DATABASE bench CHARACTER SET utf8mb4; USE bench",
        "CREATE TABLE seq (n INT PRIMARY KEY); INSERT INTO seq VALUES (1)",
        *(
            f"INSERT INTO seq SELECT n + {1 << bit} FROM seq WHERE n + {1 << bit} <= {most}"
            for bit in range(most.bit_length())
        ),
    ]
    script.append("ANALYZE TABLE seq")
    for name, columns, values, rows in shop.tables():
        script += [
            f"CREATE TABLE {name} (id INT AUTO_INCREMENT PRIMARY KEY, {columns})",
            f"INSERT INTO {name} SELECT n, {values} FROM seq WHERE n <= {rows} ORDER BY n; ANALYZE TABLE {name}",
        ]
    mysql.sql(";\n".join(script))


def _entries_query(family: Family, condition: str) -> str:
    """Prints "KEY<tab>VALUE" for each entry of these ids, and then END."""
    queries = []
    for part in range(family.parts):
        key = f"REPLACE('{family.key.format(id='#', part=part)}', '#', k.n)"
        query = family.select(f"SELECT n FROM seq WHERE {condition}", part)
        queries.append(query.replace("SELECT", f"SELECT {key},", 1))
    return f"{'; '.join(queries)}; SELECT '{END}';\n"


def _entries(mysql: Mysql, script: str) -> list[dict[str, str]]:
    """The result of each _entries_query() in the script."""
    results = run(mysql.client(), f"USE bench; {script}".encode()).split(f"{END}\n")[:-1]
    return [dict(line.split("\t", 1) for line in result.splitlines()) for result in results]


def _all_entries(mysql: Mysql, family: Family) -> dict[str, str]:
    return _entries(mysql, _entries_query(family, f"n <= {family.ids}"))[0]


def _save_cache(shop: Shop, values: dict[str, str], path: Path) -> None:
    with path.open("wb") as file:
        file.writelines(encode(("SET", key, value)) for key, value in values.items())
        tagged = shop.families["tag"]
        for row in range(1, tagged.ids + 1):
            keys = [tagged.key.format(id=row, part=part) for part in range(tagged.parts)]
            file.write(encode(("SADD", tagged.tag.format(id=row), *keys)))


def create(context: Context, shop: Shop, writes: list[Write]) -> Seed:
    say("seeding the shop")
    folder = context.folder("seed")
    with mysql_server(context, folder) as mysql:
        _create_tables(mysql, shop)
        values = {key: value for family in shop.families.values() for key, value in _all_entries(mysql, family).items()}
    _save_cache(shop, values, folder / "cache")

    say(f"asking MySQL what each of {len(writes):,} writes changes")
    changes: list[dict[str, str]] = []
    first_values: dict[str, str] = {}
    with _copy_of(context, folder) as mysql:
        steps = (f"{write.prepare}; {write.commit}; {_entries_query(write.family, write.ids)}" for write in writes)
        for entries in _entries(mysql, "".join(steps)):
            changes.append({key: value for key, value in entries.items() if value != values[key]})
            for key in changes[-1]:
                first_values.setdefault(key, values[key])
            values |= entries
        for family in shop.families.values():
            if not _all_entries(mysql, family).items() <= values.items():
                raise BenchError(f"a write changed an entry of {family.key} that it does not list")
    return Seed(context, shop, writes, changes, first_values, folder)
