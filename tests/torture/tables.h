/* The ruled tables. Each row has an id and a version. Its key holds its value, or "0" for no such row. */
#pragma once

#include "tests/rig/database.h"

enum table_id { USERS, STOCK, ACCOUNTS, PROFILES, NOTES, ITEMS, COUPONS, PRODUCTS, PAGES, POSTS, TABLE_COUNT };
enum { ROWS_A_PARENT = 20 };

/* The set that lists the key of a post. Both are in one Cluster slot, so that a rollback takes both or neither. */
#define POST_TAG "tag:{%d}"

struct table {
    const char *name;
    const char *prefix, *suffix; /* of its keys, around the id */
    int rows;                    /* ids run from 1 to here */
    bool swept;                  /* its writers do things that may need a sweep */
    const char *value;           /* an SQL expression */
    const char *actions;         /* of its rule */
};

extern const struct table tables[TABLE_COUNT];

void tables_create(struct server *source);
/* `extra` adds a rule for keys that nobody caches, so that a reload has something to change. */
const char *tables_rules(bool extra);
