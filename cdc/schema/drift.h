/* Finds DDL that never reached the binlog, by comparing a stream's catalog with one read from the server. No I/O. */
#pragma once

#include "cdc/schema/catalog.h"

struct schema_comparison {
    struct catalog *before; /* the stream's, from before `fresh` was read */
    struct catalog *fresh;
    struct table_filter filter; /* that `fresh` was read with */
};

/*
 * The definitions that should replace those of `current`, which is the stream's catalog now. A table that the stream
 * has read again since `before` is left alone, as logged DDL explains its difference. So the result is final only once
 * the stream has passed the `since` of each.
 */
GPtrArray *drift_find(const struct schema_comparison *comparison, const struct catalog *current);

/* Whether keys may be stale after `old`, which may be NULL, became `new` unseen. */
bool drift_leaves_stale_keys(const struct table *old, const struct table *new);
