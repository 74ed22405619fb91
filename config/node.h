#pragma once

/* A YAML file as a tree that knows where each value stood. Aliases and `<<` merges are already resolved. */

#include "base/cursor.h"
#include "base/error.h"

enum { MAX_SETTINGS_BYTES = 4 << 20, MAX_SETTINGS_DEPTH = 32, MAX_SETTINGS_VALUES = 500000 };

enum node_kind { NODE_NULL, NODE_TEXT, NODE_LIST, NODE_MAP };

struct node {
    enum node_kind kind;
    const char *file;
    unsigned line, column;
    char *text;         /* of a scalar; never holds a NUL */
    bool quoted, block; /* not plain; and, of those, after | or > */
    GPtrArray *items;   /* of a list; of a map, keys and values in turn */
    size_t weight;      /* values in all, once aliases are expanded */
};

/* The nodes belong to `pool`, which comes from node_pool_new, and borrow `file`. */
GPtrArray *node_pool_new(void);
const struct node *node_parse(GPtrArray *pool, const char *file, struct bytes text, GError **error);

/* The items of a list, where one value counts as a list of one, or the pairs of a map. Accepts NULL. */
size_t node_count(const struct node *node);
const struct node *node_item(const struct node *node, size_t index);
size_t node_pairs(const struct node *map);
const struct node *node_key(const struct node *map, size_t index);
const struct node *node_value(const struct node *map, size_t index);
const struct node *node_find(const struct node *map, const char *key);
/* true or false, without quotes. */
bool node_is_boolean(const struct node *node);
bool node_equal(const struct node *a, const struct node *b);

/* Sets a settings error that begins with file:line:column, and returns false. */
bool node_fail(const struct node *node, GError **error, const char *format, ...) G_GNUC_PRINTF(3, 4);
