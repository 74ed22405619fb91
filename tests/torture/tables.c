#include "tests/torture/tables.h"

/* Large enough that a row seldom changes twice in a round, since a second change would hide a missed first one. */
const struct table tables[TABLE_COUNT] = {
    [USERS] = {"users", "user", 10000, false},         /* single rows, raced by readers */
    [STOCK] = {"stock", "stock", 100000, false},       /* large transactions */
    [ACCOUNTS] = {"accounts", "account", 2000, false}, /* XA */
    [PROFILES] = {"profiles", "profile", 2000, true},  /* DDL and statement logging */
    [NOTES] = {"notes", "note", 2000, true},           /* TRUNCATE */
    [ITEMS] = {"items", "item", 2000, true},           /* cascades from carts */
};

void tables_create(struct server *source)
{
    database_sql(source, "CREATE TABLE seq (n INT PRIMARY KEY); INSERT INTO seq VALUES (1)");
    for (int count = 1; count < tables[STOCK].rows; count *= 2)
        database_sql(source, "INSERT INTO seq SELECT n + %d FROM seq", count);
    for (const struct table *table = tables; table < tables + TABLE_COUNT; table++)
        database_sql(source,
                     "CREATE TABLE %s (id BIGINT PRIMARY KEY, version BIGINT NOT NULL, cart BIGINT);"
                     "INSERT INTO %s SELECT n, 1, n DIV %d FROM seq WHERE n <= %d",
                     table->name, table->name, ITEMS_A_CART, table->rows);
    database_sql(source, "CREATE TABLE carts (id BIGINT PRIMARY KEY);"
                         "INSERT INTO carts SELECT DISTINCT cart FROM items;"
                         "ALTER TABLE items ADD FOREIGN KEY (cart) REFERENCES carts (id) ON DELETE CASCADE");
}

const char *tables_rules(bool extra)
{
    const char *rules = extra ? "- {table: shop.users, delete: 'spare:<id>'}\n" : "";
    for (const struct table *table = tables; table < tables + TABLE_COUNT; table++)
        rules = text("%s- {table: shop.%s, delete: '%s:<id>'}\n", rules, table->name, table->prefix);
    return rules;
}
