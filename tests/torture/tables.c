#include "tests/torture/tables.h"

/* Large enough that a row seldom changes twice in a round, since a second change would hide a missed first one. */
const struct table tables[TABLE_COUNT] = {
    /* single rows, raced by readers */
    [USERS] = {"users", "user:", "", 10000, false, "version", "delete: 'user:<id>'"},
    /* large transactions */
    [STOCK] = {"stock", "stock:", "", 100000, false, "version", "delete: 'stock:<id>'"},
    /* XA */
    [ACCOUNTS] = {"accounts", "account:", "", 2000, false, "version", "delete: 'account:<id>'"},
    /* DDL and statement logging */
    [PROFILES] = {"profiles", "profile:", "", 2000, true, "version", "delete: 'profile:<id>'"},
    /* TRUNCATE */
    [NOTES] = {"notes", "note:", "", 2000, true, "version", "delete: 'note:<id>'"},
    /* cascades from carts */
    [ITEMS] = {"items", "item:", "", 2000, true, "version", "delete: 'item:<id>'"},
    /* MINIMAL images, which lack the id because it is not the primary key */
    [COUPONS] = {"coupons", "coupon:", "", 2000, true, "version", "delete: 'coupon:<id>'"},
    /* values made of two tables */
    [PRODUCTS] = {"products", "product:", "", 10000, false,
                  "version + (SELECT b.version FROM brands b WHERE b.id = parent)",
                  "delete: 'product:<id>', includes: brands"},
    /* a pattern */
    [PAGES] = {"pages", "page:", ":en", 2000, false, "version", "delete_matching: 'page:<id>:*'"},
    /* tag sets; the table is small, so that a key which has lost its member soon meets another change */
    [POSTS] = {"posts", "post:{", "}", 600, false, "version", "delete_tagged: 'tag:{<id>}'"},
};

void tables_create(struct server *source)
{
    database_sql(source, "CREATE TABLE seq (n INT PRIMARY KEY); INSERT INTO seq VALUES (1)");
    for (int count = 1; count < tables[STOCK].rows; count *= 2)
        database_sql(source, "INSERT INTO seq SELECT n + %d FROM seq", count);
    for (const struct table *table = tables; table < tables + TABLE_COUNT; table++)
        database_sql(source,
                     "CREATE TABLE %s (id BIGINT PRIMARY KEY, version BIGINT NOT NULL, parent BIGINT);"
                     "INSERT INTO %s SELECT n, 1, n DIV %d FROM seq WHERE n <= %d",
                     table->name, table->name, ROWS_A_PARENT, table->rows);
    database_sql(source,
                 "CREATE TABLE carts (id BIGINT PRIMARY KEY);"
                 "INSERT INTO carts SELECT DISTINCT parent FROM items;"
                 "ALTER TABLE items ADD FOREIGN KEY (parent) REFERENCES carts (id) ON DELETE CASCADE;"
                 "ALTER TABLE coupons DROP PRIMARY KEY, ADD UNIQUE (id), ADD number BIGINT AUTO_INCREMENT PRIMARY KEY;"
                 "CREATE TABLE brands (id BIGINT PRIMARY KEY, version BIGINT NOT NULL);"
                 "INSERT INTO brands SELECT DISTINCT parent, parent FROM products;"
                 "ALTER TABLE products ADD FOREIGN KEY (parent) REFERENCES brands (id)");
}

const char *tables_rules(bool extra)
{
    const char *rules = extra ? "- {table: shop.users, delete: 'spare:<id>'}\n" : "";
    for (const struct table *table = tables; table < tables + TABLE_COUNT; table++)
        rules = text("%s- {table: shop.%s, %s}\n", rules, table->name, table->actions);
    return rules;
}
