/* The ruled tables. Each has an id and a version, and caches the version under PREFIX:id, or "0" for no such row. */
#pragma once

#include "tests/rig/database.h"

enum table_id { USERS, STOCK, ACCOUNTS, PROFILES, NOTES, ITEMS, TABLE_COUNT };
enum { ITEMS_A_CART = 20 };

struct table {
    const char *name;
    const char *prefix;
    int rows;   /* ids run from 1 to here */
    bool swept; /* its writers do things that only a sweep can answer */
};

extern const struct table tables[TABLE_COUNT];

void tables_create(struct server *source);
/* `extra` adds a rule for keys that nobody caches, so that a reload has something to change. */
const char *tables_rules(bool extra);
