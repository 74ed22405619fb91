"""The shop: its tables, what it caches, its rules, and the reads and writes that it gets.

Each kind of change has a family of keys to itself, so that every removal can be put down to one kind.
"""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from bench.context import Context
from bench.loads import Rules

PRODUCTS_A_BRAND, ITEMS_A_CART, PAGES, REVIEWS_A_PAGE, LOCALES = 20, 4, 3, 4, 10
WRITES_A_SECOND = {"plain": 120, "join": 20, "cascade": 20, "list": 20, "tag": 20}
POPULAR_WRITES = 0.2  # this share chooses its row as readers do; the others choose any row

RULES: Rules = [
    {"table": "bench.customers", "delete": "customer:<id>"},
    {"table": "bench.products", "delete": "product:<id>", "includes": "brands"},
    {"table": "bench.cart_items", "delete": "item:<id>"},
    {"table": "bench.reviews", "delete_matching": "reviews:<product_id>:*"},
    {"table": "bench.collections", "delete_tagged": "tag:collection:<id>"},
    {"table": "bench.coupons", "delete": "coupon:<id>"},
]


@dataclass(frozen=True)
class Family:
    """Entries for the ids 1 to `ids`, each in `parts` parts, such as pages."""

    kind: str
    key: str  # with {id} and {part}
    ids: int
    parts: int
    query: str  # one row for each k.n of the table {ids}, whether or not it exists; may use {part}
    tag: str = ""  # the set that lists the keys of an {id}

    def select(self, ids: str, part: int) -> str:
        return self.query.format(ids=f"({ids}) k", part=part)


@dataclass(frozen=True)
class Write:
    family: Family
    prepare: str  # SQL that shows no change to others yet
    commit: str  # SQL that does
    ids: str  # a condition on n that holds for every id whose entries could change


def popular(draw: random.Random, count: int) -> int:
    """From 1 to `count` by Zipf's law: the nth is chosen about 1/n as often as the first."""
    return int((count + 1) ** draw.random())


class Shop:
    def __init__(self, context: Context) -> None:
        self.brands, self.carts = context.scaled(25_000), context.scaled(100_000)

        def row_of(table: str) -> str:
            return f"SELECT t.* FROM {{ids}} LEFT JOIN {table} t ON t.id = k.n"

        product = """SELECT p.*, b.name FROM {ids} LEFT JOIN products p ON p.id = k.n
                     LEFT JOIN brands b ON b.id = p.brand_id"""
        page = f"""SELECT SUBSTRING_INDEX(SUBSTRING_INDEX(GROUP_CONCAT(r.id, ' ', r.body ORDER BY r.id DESC), ',',
                       {REVIEWS_A_PAGE} * ({{part}} + 1)), ',', -{REVIEWS_A_PAGE})
                   FROM {{ids}} LEFT JOIN reviews r ON r.product_id = k.n GROUP BY k.n"""
        banner = "SELECT c.*, {part} FROM {ids} LEFT JOIN collections c ON c.id = k.n"
        families = [
            Family("plain", "customer:{id}", context.scaled(600_000), 1, row_of("customers")),
            Family("join", "product:{id}", self.brands * PRODUCTS_A_BRAND, 1, product),
            Family("cascade", "item:{id}", self.carts * ITEMS_A_CART, 1, row_of("cart_items")),
            Family("list", "reviews:{id}:{part}", context.scaled(60_000), PAGES, page),
            Family("tag", "banner:{id}:{part}", context.scaled(20_000), LOCALES, banner, "tag:collection:{id}"),
            Family("migration", "coupon:{id}", context.scaled(100_000), 1, row_of("coupons")),
        ]
        self.families = {family.kind: family for family in families}

    def tables(self) -> Iterator[tuple[str, str, str, int]]:
        """Each table's name, its columns after the id, their values as SQL in n, and its number of rows."""
        ids = {kind: family.ids for kind, family in self.families.items()}

        def link(column: str, parent: str) -> str:
            return f"{column} INT NOT NULL, FOREIGN KEY ({column}) REFERENCES {parent} (id)"

        customer = "CONCAT('user', n, '@example.com'), CONCAT('Name ', LEFT(MD5(n), 4 + n % 12)), n % 900"
        yield "customers", "email VARCHAR(60), name VARCHAR(60), points INT", customer, ids["plain"]
        yield "brands", "name VARCHAR(60)", "CONCAT('Brand ', LEFT(MD5(n), 8))", self.brands
        yield (
            "products",
            f"{link('brand_id', 'brands')}, name VARCHAR(60), price DECIMAL(10, 2)",
            f"1 + (n - 1) % {self.brands}, LEFT(SHA1(n), 10 + n % 30), n % 20000 / 100",
            ids["join"],
        )
        yield "carts", "opened DATETIME", "'2024-01-01' + INTERVAL n MINUTE", self.carts
        yield (
            "cart_items",
            f"{link('cart_id', 'carts')} ON DELETE CASCADE, product_id INT, quantity INT",
            f"1 + (n - 1) DIV {ITEMS_A_CART}, 1 + CRC32(n) % {ids['join']}, 1 + n % 3",
            ids["cascade"],
        )
        yield (
            "reviews",
            f"{link('product_id', 'products')}, body VARCHAR(200)",
            f"1 + (n - 1) % {ids['list']}, LEFT(SHA1(n), 10 + n % 30)",
            ids["list"] * PAGES * REVIEWS_A_PAGE,
        )
        yield "collections", "headline VARCHAR(100)", "CONCAT('Collection ', MD5(n))", ids["tag"]
        yield "coupons", "code CHAR(10), percent INT", "UPPER(LEFT(MD5(n), 10)), 5 + n % 40", ids["migration"]

    def _write(self, kind: str, number: int, choose: Callable[[int], int]) -> Write:
        family = self.families[kind]
        row = choose({"join": self.brands, "cascade": self.carts}.get(kind, family.ids))
        statement = {
            "plain": f"UPDATE customers SET points = points + 1 WHERE id = {row}",
            "join": f"UPDATE brands SET name = 'Renamed {number}' WHERE id = {row}",
            "cascade": f"DELETE FROM carts WHERE id = {row}",
            "list": f"INSERT INTO reviews (product_id, body) VALUES ({row}, 'Review {number}')",
            "tag": f"UPDATE collections SET headline = 'Headline {number}' WHERE id = {row}",
        }[kind]
        ids = {
            "join": range(row, family.ids + 1, self.brands),
            "cascade": range((row - 1) * ITEMS_A_CART + 1, row * ITEMS_A_CART + 1),
        }.get(kind, range(row, row + 1))
        return Write(family, f"BEGIN; {statement}", "COMMIT", f"n IN ({', '.join(map(str, ids))})")

    def writes(self, seconds: int, migration_at_s: float) -> list[Write]:
        """The same on every run, and evenly spaced."""
        draw = random.Random(1)
        rate = sum(WRITES_A_SECOND.values())

        def choose(count: int) -> int:
            return popular(draw, count) if draw.random() < POPULAR_WRITES else draw.randint(1, count)

        kinds = draw.choices(list(WRITES_A_SECOND), list(WRITES_A_SECOND.values()), k=seconds * rate)
        writes = [self._write(kind, number, choose) for number, kind in enumerate(kinds)]
        coupons = self.families["migration"]
        migration = "ALTER TABLE coupons ADD COLUMN minimum_spend INT NOT NULL DEFAULT 0"
        writes[int(migration_at_s * rate)] = Write(coupons, "DO 0", migration, f"n <= {coupons.ids}")
        return writes

    def reads(self, seed: int) -> Iterator[tuple[Family, int, int]]:
        """Families, ids and parts without end. A family is read in proportion to its size."""
        draw = random.Random(seed)
        families = list(self.families.values())
        while True:
            for family in draw.choices(families, [family.ids * family.parts for family in families], k=100):
                yield family, popular(draw, family.ids), draw.randrange(family.parts)
