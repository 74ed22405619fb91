"""The tables and changes that are measured.

A load changes rows in commits of consecutive ids, going round a table of `table_rows` rows. Its last commit changes
a row of its own, `last_id`, so that the removal of that key marks the end.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from bench.context import Context

Rules = list[dict[str, Any]]


@dataclass(frozen=True)
class Load:
    name: str
    changes: int
    per_commit: int
    table_rows: int
    setup: str  # SQL; the table `seq` holds n = 1 to last_id
    commit: str  # SQL that changes the rows with ids from lo to hi
    rules: Rules
    key: Callable[[int], str]  # one key that the rules derive from a row
    session: str = ""
    only_last_is_ruled: bool = False

    @property
    def last_id(self) -> int:
        return self.table_rows + 1


def _update(table: str) -> str:
    return f"UPDATE {table} SET visits = visits + 1 WHERE id BETWEEN lo AND hi;"


def _users_table(name: str) -> str:
    """bare/reader.c has these columns wired in."""
    return f"""
        CREATE TABLE {name} (
            id BIGINT UNSIGNED PRIMARY KEY, email VARCHAR(60) NOT NULL, name VARCHAR(60) NOT NULL,
            status ENUM('new', 'active', 'closed') NOT NULL, balance DECIMAL(12, 2) NOT NULL, visits INT NOT NULL,
            score DOUBLE NOT NULL, born DATE NOT NULL, created DATETIME NOT NULL, updated TIMESTAMP NOT NULL,
            country CHAR(2) NOT NULL, bio VARCHAR(200) NOT NULL);
        INSERT INTO {name} SELECT n, CONCAT('user', n, '@example.com'), CONCAT('Name ', LEFT(MD5(n), 4 + n % 12)),
            1 + n % 3, n % 100000 / 7, 0, n / 3, '1970-01-01' + INTERVAL n % 15000 DAY,
            '2020-01-01' + INTERVAL n SECOND, '2024-01-01' + INTERVAL n SECOND, ELT(1 + n % 3, 'DE', 'US', 'JP'),
            LEFT(SHA2(n, 512), n % 90) FROM seq;"""


USER_RULES: Rules = [{"table": "bench.users", "delete": ["user:<id>", "user:email:<email>"]}]


def user_key(row: int) -> str:
    return f"user:{row}"


def users(context: Context, name: str, changes: int, per_commit: int, table_rows: int) -> Load:
    # A tenth of the changes must be whole commits too.
    changes = context.scaled(changes, 10 * per_commit)
    table_rows = min(table_rows, changes)
    return Load(name, changes, per_commit, table_rows, _users_table("users"), _update("users"), USER_RULES, user_key)


def large_commits(context: Context) -> Load:
    return users(context, "large", 5_000_000, 1000, 200_000)


def single_rows(context: Context) -> Load:
    return users(context, "single", 1_600_000, 1, 200_000)


def distinct_rows(context: Context) -> Load:
    return users(context, "distinct", 500_000, 100, 500_000)


def hot_row(context: Context) -> Load:
    return users(context, "hot", 200_000, 1, 1)


def compressed(context: Context) -> Load:
    return replace(
        users(context, "compressed", 500_000, 100, 50_000), session="SET binlog_transaction_compression = 1;"
    )


def unruled(context: Context) -> Load:
    load = users(context, "unruled", 1_000_000, 100, 50_000)
    commit = f"IF lo > {load.table_rows} THEN {_update('users')} ELSE {_update('others')} END IF;"
    return replace(load, setup=load.setup + _users_table("others"), commit=commit, only_last_is_ruled=True)


def _items(context: Context, name: str, changes: int, columns: dict[str, tuple[str, str]], template: str) -> Load:
    """`columns` maps each name to its type and value. The id comes last, so that all of them must be stepped over."""
    definitions = ", ".join(f"{column} {kind}" for column, (kind, _) in columns.items())
    values = ", ".join(value for _, value in columns.values())
    setup = f"""CREATE TABLE items ({definitions}, visits INT, id INT PRIMARY KEY);
                INSERT INTO items SELECT {values}, 0, n FROM seq;"""
    changes = context.scaled(changes, 1000)
    rules: Rules = [{"table": "bench.items", "delete": ["item:<id>", template]}]
    return Load(name, changes, 100, changes // 10, setup, _update("items"), rules, lambda row: f"item:{row}")


def wide_rows(context: Context) -> Load:
    kinds = [
        ("INT", "n"),
        ("VARCHAR(20)", "LEFT(MD5(n), n % 16)"),
        ("DECIMAL(10, 2)", "n / 3"),
        ("DATETIME(3)", "'2024-01-01' + INTERVAL n SECOND"),
        ("BIGINT", "IF(n % 4, n * 7, NULL)"),
        ("DOUBLE", "n / 7"),
    ]
    return _items(context, "columns", 200_000, {f"c{i}": kinds[i % 6] for i in range(198)}, "item:by:<c96>")


def blobs(context: Context) -> Load:
    columns = {"body": ("MEDIUMBLOB", "REPEAT(SHA2(n, 512), 32 + n % 192)"), "slug": ("CHAR(32)", "MD5(n)")}
    return _items(context, "blobs", 30_000, columns, "item:slug:<slug>")


def json_rows(context: Context) -> Load:
    document = """JSON_OBJECT('title', MD5(n), 'price', n / 3, 'tags', JSON_ARRAY('a', 'b', n % 50),
                  'owner', JSON_OBJECT('name', SHA1(n), 'teams', JSON_ARRAY(n, n + 1)))"""
    return _items(context, "json", 500_000, {"doc": ("JSON", document)}, "team:<doc|json($.owner.teams[1])>")


def charsets(context: Context) -> Load:
    columns = {
        "west": ("VARCHAR(40) CHARACTER SET latin1", "CONCAT('Crème brûlée ', n)"),
        "east": ("VARCHAR(40) CHARACTER SET gbk", "CONCAT('缓存失效测试', n)"),
    }
    load = _items(context, "charsets", 500_000, columns, "item:<west>:<east>")
    return replace(load, key=lambda row: f"item:Crème brûlée {row}:缓存失效测试{row}")


def many_tables(context: Context, rules: int) -> Load:
    """Ten tables for each rule, and one commit of 20 inserts for each table."""
    rules = context.scaled(rules)
    tables = rules * 10
    setup = "".join(
        f"CREATE TABLE t{i // 10}_{i % 10} (id INT PRIMARY KEY, visits INT, name VARCHAR(20));" for i in range(tables)
    )
    commit = f"""SET @i = (lo - 1) DIV 20 % {tables};
        SET @q = CONCAT('INSERT INTO t', @i DIV 10, '_', @i % 10, ' SELECT n, 0, n FROM seq WHERE n BETWEEN ', lo,
                        ' AND ', hi);
        PREPARE q FROM @q; EXECUTE q;"""
    globs: Rules = [{"table": f"bench.t{i}_*", "delete": f"t{i}:<id>"} for i in range(rules)]
    rows = tables * 20
    return Load("tables", rows, 20, rows, setup, commit, globs, lambda row: f"t{(row - 1) // 200 % rules}:{row}")
