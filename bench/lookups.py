"""`make bench-lookups`: keys that are found by asking MySQL, and a large tag, each beside the work it could hold up."""

import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

from bench.context import BenchError, Child, Context, run, timed
from bench.effects import populate, removal
from bench.live import Live, open_live
from bench.loads import USER_RULES, Rules
from bench.report import heading_with_load, row_with_load
from bench.sidecar import Sidecar

PLAIN_PERIOD_US, PLAIN_S = 5000, 15
PRODUCTS = removal(lambda row: f"product:{row}")


def _rule(table: str, key: str, **more: str) -> Rules:
    return [{"table": f"bench.{table}", "delete": key, **more}]


def _create(live: Live, table: str, columns: str, values: str, rows: int) -> None:
    """`values` is SQL in n, which goes from 1 to `rows`. The log hears nothing of it."""
    numbers = f"SELECT (a.n - 1) * 1000 + b.n AS n FROM seq a, seq b WHERE a.n <= {rows // 1000 + 1} AND b.n <= 1000"
    live.mysql.sql(
        f"""SET sql_log_bin = 0, foreign_key_checks = 0; USE bench; DROP TABLE IF EXISTS {table};
            CREATE TABLE {table} (id INT PRIMARY KEY, {columns});
            INSERT INTO {table} SELECT n, {values} FROM ({numbers}) numbers WHERE n <= {rows} ORDER BY n;
            ANALYZE TABLE {table}"""
    )


def _child_of(parent: str) -> str:
    return f"parent_id INT, FOREIGN KEY (parent_id) REFERENCES {parent} (id) ON DELETE CASCADE"


def _create_family(live: Live, parents: str, children: str, rows: int) -> None:
    """Each parent has one child, with the same id."""
    _create(live, parents, "visits INT", "0", rows)
    _create(live, children, _child_of(parents), "n", rows)


def _paced(statements: list[str], per_second: float) -> str:
    pause = f"DO SLEEP(GREATEST(0, UNIX_TIMESTAMP(@began) + %d / {per_second} - UNIX_TIMESTAMP(NOW(6))))"
    steps = (f"{pause % index}; {statement};" for index, statement in enumerate(statements))
    return f"USE bench; SET @began = NOW(6); {' '.join(steps)}"


@contextmanager
def _following(live: Live, rules: Rules) -> Iterator[tuple[Sidecar, Child]]:
    with live.sidecar({"rules": USER_RULES + rules}) as started:
        yield started


def _lookups(sidecar: Sidecar) -> tuple[int, int]:
    """Queries and fall-backs."""
    counts = sidecar.status()["lookups"]
    return counts["queries"], counts["fallbacks"]


def _delays_ms(live: Live, commits: int, period_us: int, *key_and_statement: str) -> list[float]:
    program = live.context.build / "bench/bare/latency"
    output = run([program, live.mysql.port, live.redis.port, commits, period_us, *key_and_statement])
    return [int(word) / 1000 for word in output.split()]


def _percentile(values: list[float], percent: int) -> str:
    return f"{statistics.quantiles(values, n=100, method='inclusive')[percent - 1]:,.2f}"


def _beside_plain_keys(live: Live, work: Callable[[], None]) -> tuple[float, str, str]:
    """The seconds that the work takes, and the p99 and worst delay of another rule's keys during its first PLAIN_S."""
    commits = PLAIN_S * 1_000_000 // PLAIN_PERIOD_US
    with ThreadPoolExecutor(1) as pool:
        probe = pool.submit(_delays_ms, live, commits, PLAIN_PERIOD_US, "user:", "")
        while not probe.done() and not live.redis.nodes[0]("PUBSUB", "NUMPAT"):
            time.sleep(0.001)
        began = time.perf_counter()
        work()
        seconds = time.perf_counter() - began
        delays = probe.result()[: 2 + int(seconds * 1e6 / PLAIN_PERIOD_US)]
    return seconds, _percentile(delays, 99), f"{max(delays):,.2f}"


def _latency(servers: list[Live]) -> Iterator[str]:
    yield heading_with_load("Commit to removal", "Server", "p50, ms", "p99, ms", "Queries", "Fall-backs")
    cases = [
        ("No lookup", _rule("parents", "child:<id>"), "UPDATE parents SET visits = visits + 1"),
        ("One join", _rule("children", "child:<id>", includes="parents"), "UPDATE parents SET visits = visits + 1"),
        ("One cascade", _rule("children", "child:<id>"), "DELETE FROM parents"),
    ]
    for live in servers:
        commits = live.context.scaled(2000, 100)
        _create_family(live, "parents", "children", 10 * commits)
        for name, rules, statement in cases:
            with _following(live, rules) as (sidecar, _):
                delays = _delays_ms(live, commits, 2000, "child:", "", statement)
                figures = _percentile(delays, 50), _percentile(delays, 99), *(f"{n:,}" for n in _lookups(sidecar))
                yield row_with_load(name, live.context.mysql_kind, *figures)


def _removals(live: Live, rules: Rules, prefixes: list[str], rows: int, script: str, changed: list[str]) -> list[str]:
    node = live.redis.nodes[0]
    with _following(live, rules) as (sidecar, _):
        for prefix in prefixes:
            populate(live.redis, prefix, "", 1, rows)
        cached = node("DBSIZE")
        live.mysql.sql(script)
        time.sleep(0.1)
        stale = node("EXISTS", *changed)
        sidecar.settle()
        ratio = (cached - node("DBSIZE")) / len(changed)
        return [live.context.mysql_kind, f"{len(changed):,}", f"{ratio:.2f}", f"{stale:,}", f"{_lookups(sidecar)[1]:,}"]


def _cascades(live: Live, rows: int, seconds: int) -> list[str]:
    """An author has three posts, and a post two comments."""
    _create(live, "authors", "visits INT", "0", rows)
    _create(live, "posts", _child_of("authors"), "(n + 2) DIV 3", rows)
    _create(live, "comments", _child_of("posts"), "(n + 1) DIV 2", rows)
    authors = range(1, 2 * seconds + 1)
    shares = {"authors": 1, "posts": 3, "comments": 6}
    changed = [f"{table}:{row}" for table, share in shares.items() for row in range(1, share * len(authors) + 1)]
    rules = [rule for table in shares for rule in _rule(table, f"{table}:<id>")]
    script = _paced([f"DELETE FROM authors WHERE id = {row}" for row in authors], 2)
    return _removals(live, rules, [f"{table}:" for table in shares], rows, script, changed)


def _partial_images(live: Live, rows: int, seconds: int) -> list[str]:
    _create(live, "accounts", "email VARCHAR(60), visits INT", "CONCAT('to', n), 0", rows)
    accounts = range(1, 50 * seconds + 1)
    script = _paced([f"UPDATE accounts SET visits = 1 WHERE id = {row}" for row in accounts], 50)
    changed = [f"email:to{row}" for row in accounts]
    live.mysql.sql("SET GLOBAL binlog_row_image = MINIMAL")
    try:
        return _removals(live, _rule("accounts", "email:<email>"), ["email:to"], rows, script, changed)
    finally:
        live.mysql.sql("SET GLOBAL binlog_row_image = FULL")


def _exactness(servers: list[Live]) -> Iterator[str]:
    yield heading_with_load("Load", "Server", "Keys changed", "Removed for each", "Stale", "Fall-backs")
    for live in servers:
        sizes = live.context.scaled(100_000), live.context.scaled(15)
        yield row_with_load("Cascades", *_cascades(live, *sizes))
        yield row_with_load("MINIMAL images", *_partial_images(live, *sizes))


def _backlog(servers: list[Live]) -> Iterator[str]:
    yield heading_with_load("Backlog", "Rows", "Rows a second", "Rows a query", "Peak MB", "Fall-backs")
    live = servers[0]
    rows = live.context.scaled(1_000_000, 1000)
    _create_family(live, "makers", "goods", rows)
    with _following(live, _rule("goods", "product:<id>", includes="makers")) as (sidecar, _):
        pass
    commits = (f"UPDATE makers SET visits = 1 WHERE id BETWEEN {row} AND {row + 999};" for row in range(1, rows, 1000))
    live.mysql.sql(f"USE bench; {' '.join(commits)}")

    asked = range(1, rows + 1, 50)
    queries = "".join(f"SELECT id FROM bench.goods WHERE parent_id = {row};\n" for row in asked)
    rate = len(asked) / timed(live.mysql.client(), queries.encode())
    yield row_with_load("A client, one query a row", f"{len(asked):,}", f"{rate:,.0f}", "1", "", "")

    sample = [*range(1, rows, rows // 1000), rows]
    PRODUCTS.cache(live.redis, [0, *sample])
    began = time.perf_counter()
    with sidecar.start() as child:
        for awaited in [rows], sample:
            _await_products(live, child, awaited)
        rate = rows / (time.perf_counter() - began)
        sidecar.settle()
        _check_unswept(live, child)
        count, fallbacks = _lookups(sidecar)
        figures = f"{rate:,.0f}", f"{rows / count:,.0f}", f"{child.peak_mb():.1f}", f"{fallbacks:,}"
        yield row_with_load("unstale", f"{rows:,}", *figures)


def _await_products(live: Live, child: Child, rows: list[int]) -> None:
    child.wait_for(lambda: not PRODUCTS.cached(live.redis, rows), "the keys to go")


def _check_unswept(live: Live, child: Child) -> None:
    if not PRODUCTS.cached(live.redis, [0]):
        raise BenchError(f"the key of a row that never changed was removed:\n{child.log_tail()}")


def _fan_out(live: Live, case: str, rules: Rules, rows: int, fill: Callable[[], object], script: str) -> str:
    with _following(live, rules) as (sidecar, child):
        populate(live.redis, "product:", "", 0, rows)
        fill()
        cpu_s, gone_s = -live.redis.cpu_seconds(), 0.0

        def work() -> None:
            nonlocal cpu_s, gone_s
            began = time.perf_counter()
            with ThreadPoolExecutor(1) as pool:
                writes = pool.submit(live.mysql.sql, script)
                for row in range(rows, 0, -max(1, rows // 1000)):
                    _await_products(live, child, [row])
                gone_s = time.perf_counter() - began
                writes.result()
            sidecar.settle()
            cpu_s += live.redis.cpu_seconds()

        done_s, p99, worst = _beside_plain_keys(live, work)
        _check_unswept(live, child)
        if live.redis.nodes[0]("KEYS", "product:*") != ["product:0"]:
            raise BenchError("some keys were not removed")
        times = (f"{seconds:.1f} s" for seconds in (gone_s, done_s, cpu_s))
        return row_with_load(case, f"{rows:,}", *times, f"{child.peak_mb():.1f}", p99, worst)


def _fan_out_heading() -> str:
    others = "Other keys: p99, ms", "Worst, ms"
    return heading_with_load("Change", "Keys", "Keys gone", "All done", "Redis's CPU", "Peak MB", *others)


def _brand(servers: list[Live]) -> Iterator[str]:
    yield _fan_out_heading()
    live = servers[0]
    rows = live.context.scaled(1_000_000, 1000)
    _create(live, "brands", "visits INT", "0", 1)
    _create(live, "products", _child_of("brands"), "1", rows)
    rules = _rule("products", "product:<id>", includes="brands")
    yield _fan_out(live, "One brand", rules, rows, lambda: None, "UPDATE bench.brands SET visits = 1")


def _tag(servers: list[Live]) -> Iterator[str]:
    yield _fan_out_heading()
    live = servers[0]
    rows = live.context.scaled(1_000_000, 1000)
    _create(live, "tags", "visits INT", "0", 1)
    members = "for i = 1, tonumber(ARGV[1]) do redis.call('SADD', 'tag:1', 'product:' .. i) end"
    rules = [{"table": "bench.tags", "delete_tagged": "tag:<id>"}]
    script = _paced(["UPDATE tags SET visits = visits + 1"] * 500, 50)
    yield _fan_out(
        live, "One tag, 500 times", rules, rows, lambda: live.redis.nodes[0]("EVAL", members, 0, rows), script
    )


def _alter_times(live: Live, first_row: int, seconds: int) -> list[str]:
    """The median and the longest of three ALTERs a second, beside 500 cascades a second."""
    deletes = [f"DELETE FROM owners WHERE id = {first_row + row}" for row in range(500 * seconds)]
    alter = "SET @at = NOW(6); ALTER TABLE pets COMMENT '%d'; SELECT TIMESTAMPDIFF(MICROSECOND, @at, NOW(6))"
    with ThreadPoolExecutor(1) as pool:
        writes = pool.submit(live.mysql.sql, _paced(deletes, 500))
        output = live.mysql.sql(_paced([alter % number for number in range(3 * seconds)], 3))
        writes.result()
    times = [int(line[0]) / 1000 for line in output]
    return [f"{statistics.median(times):,.1f}", f"{max(times):,.1f}"]


def _alter(servers: list[Live]) -> Iterator[str]:
    yield heading_with_load("ALTER", "Server", "Median, ms", "Longest, ms", "Queries", "Fall-backs")
    for live in servers:
        seconds, kind = live.context.scaled(8), live.context.mysql_kind
        _create_family(live, "owners", "pets", 1000 * seconds)
        yield row_with_load("Without unstale", kind, *_alter_times(live, 1, seconds), "", "")
        with _following(live, _rule("pets", "pet:<id>")) as (sidecar, _):
            times = _alter_times(live, 500 * seconds + 1, seconds)
            yield row_with_load("Beside lookups", kind, *times, *(f"{n:,}" for n in _lookups(sidecar)))


# Each is given the chosen server, and then MariaDB.
CASES: dict[str, Callable[[list[Live]], Iterator[str]]] = {
    "latency": _latency,
    "exactness": _exactness,
    "alter": _alter,
    "tag": _tag,
    "brand": _brand,
    "backlog": _backlog,
}


def lines(context: Context, cases: list[str]) -> Iterator[str]:
    with open_live(context) as chosen, open_live(replace(context, mysql_kind="mariadb", mysql_options=[])) as mariadb:
        for name in cases or CASES:
            yield from CASES[name]([chosen, mariadb])
