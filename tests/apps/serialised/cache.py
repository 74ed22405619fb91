"""A seeded table, cached once in each serialisation by that format's own library.

    cache.py MYSQL_PORT REDIS_PORT fill      creates the tables, and caches every row
    cache.py MYSQL_PORT REDIS_PORT plant     changes rows without logging them, and prints "ID TABLE COLUMN" for each item
    cache.py MYSQL_PORT REDIS_PORT churn     changes rows and refills missing keys, until it is stopped
"""

import gzip
import html
import json
import pickle
import random
import subprocess
import sys
import zlib
from datetime import datetime, timedelta
from decimal import Decimal

import msgpack
import MySQLdb
import phpserialize
import redis
import zstandard

ITEMS, MAKERS = 1000, 250
WORDS = "oak steel Zoë linen brass O'Neil tall 茶 round R&D quiet lamp chair 🙂 desk <b> shelf \"pro\" a/b mug".split()
STATES = ["draft", "listed", "sold out", "retired"]
QUERY = """SELECT i.id, i.name, i.description, i.price, i.stock, i.state, i.updated, m.name AS maker
           FROM items i JOIN makers m ON m.id = i.maker_id"""

rng = random.Random(1)
db = MySQLdb.connect(host="127.0.0.1", port=int(sys.argv[1]), user="root", db="shop", charset="utf8mb4", autocommit=True)
sql = db.cursor(MySQLdb.cursors.DictCursor)
cache = redis.Redis(host="127.0.0.1", port=int(sys.argv[2]))


def words(count):
    return " ".join(rng.choice(WORDS) for _ in range(count))


NEW_VALUES = {
    "name": lambda: f"{words(2)} {rng.randrange(1000)}",
    "description": lambda: words(rng.randrange(5, 200)),
    "price": lambda: Decimal(rng.randrange(100, 500000)) / 100,
    "stock": lambda: rng.randrange(5000),
    "state": lambda: rng.choice(STATES),
    "updated": lambda: datetime(2026, 1, 1) + timedelta(seconds=rng.randrange(30000000)),
}


def plain(row):
    return {**row, "price": float(row["price"]), "updated": row["updated"].isoformat()}


def marshal(rows):
    script = "JSON.parse(STDIN.read).each { |row| puts Marshal.dump(row).unpack1('H*') }"
    text = json.dumps([plain(row) for row in rows])
    done = subprocess.run(["ruby", "-rjson", "-e", script], input=text, text=True, capture_output=True, check=True)
    return [bytes.fromhex(line) for line in done.stdout.split()]


STRINGS = {
    "json": lambda row: json.dumps(plain(row), ensure_ascii=False),
    "escaped": lambda row: json.dumps(plain(row)).replace("/", "\\/"),
    "php": lambda row: phpserialize.dumps({key: str(value) for key, value in row.items()}),
    "pickle": lambda row: pickle.dumps(row, 5),
    "oldpickle": lambda row: pickle.dumps(row, 2),
    "msgpack": lambda row: msgpack.dumps(plain(row)),
    "html": lambda row: "".join(f"<td>{html.escape(str(value))}</td>" for value in row.values()),
    "gzip": lambda row: gzip.compress(json.dumps(plain(row)).encode(), mtime=0),
    "zlib": lambda row: zlib.compress(pickle.dumps(row)),
    "zstd": lambda row: zstandard.compress(msgpack.dumps(plain(row))),
}


def store(rows):
    batch = cache.pipeline()
    for row in rows:
        texts = {key: str(value) for key, value in row.items()}
        for name, serialise in STRINGS.items():
            batch.set(f"{name}:{row['id']}", serialise(row))
        batch.delete(*(f"{name}:{row['id']}" for name in ("hash", "list", "set", "zset", "stream")))
        batch.hset(f"hash:{row['id']}", mapping=texts)
        batch.rpush(f"list:{row['id']}", *texts.values())
        batch.sadd(f"set:{row['id']}", *texts.values())
        batch.zadd(f"zset:{row['id']}", dict.fromkeys(texts.values(), 0))
        batch.xadd(f"stream:{row['id']}", texts)
    batch.execute()


def fill():
    sql.execute("CREATE TABLE makers (id INT PRIMARY KEY, name VARCHAR(80)) CHARSET utf8mb4")
    sql.execute(f"""CREATE TABLE items (id INT PRIMARY KEY, name VARCHAR(80), description TEXT, price DECIMAL(8, 2), stock INT,
                    state ENUM{tuple(STATES)}, updated DATETIME, maker_id INT,
                    FOREIGN KEY (maker_id) REFERENCES makers (id)) CHARSET utf8mb4""")
    sql.executemany("INSERT INTO makers VALUES (%s, %s)", [(i, NEW_VALUES["name"]()) for i in range(MAKERS)])
    items = [(i, *(new() for new in NEW_VALUES.values()), i % MAKERS) for i in range(1, ITEMS + 1)]
    sql.executemany("INSERT INTO items VALUES (%s, %s, %s, %s, %s, %s, %s, %s)", items)
    sql.execute(QUERY)
    rows = sql.fetchall()
    store(rows)
    cache.mset({f"marshal:{row['id']}": value for row, value in zip(rows, marshal(rows))})


def change(item, column):
    while not sql.execute(f"UPDATE items SET {column} = %s WHERE id = %s", (NEW_VALUES[column](), item)):
        pass


def plant():
    rng.seed(2)
    sql.execute("SET sql_log_bin = 0")
    makers = rng.sample(range(MAKERS), 8)
    for maker in makers:
        sql.execute("UPDATE makers SET name = CONCAT(name, ' Ltd') WHERE id = %s", (maker,))
    for item in range(1, ITEMS + 1):
        if item % MAKERS in makers:
            print(item, "shop.makers", "name")
        elif rng.random() < 0.18:
            column = rng.choice(list(NEW_VALUES))
            change(item, column)
            print(item, "shop.items", column)


def churn():
    """A few hot rows, so that many of the audit's reads fall between a commit and its delete."""
    while True:
        change(rng.randrange(1, 50), rng.choice(list(NEW_VALUES)))
        item = rng.randrange(1, 50)
        if not cache.exists(f"json:{item}"):
            sql.execute(QUERY + " WHERE i.id = %s", (item,))
            store(sql.fetchall())


{"fill": fill, "plant": plant, "churn": churn}[sys.argv[3]]()
