#pragma once

/* Blocking looks at MySQL and Redis, for the commands that do one thing and end. */

#include "cli/command.h"
#include "invalidator/source/preflight.h"
#include "invalidator/target/redis/redis.h"

/*
 * Connects, runs the preflight, and fails on a rule that never fitted the schema. The catalog also knows the columns
 * and tables that the saved schema remembers. `server` may be NULL if the connection is not wanted.
 */
bool inspect_mysql(const struct ruleset *rules, struct server **server, struct preflight *preflight, GError **error);

struct answer {
    enum outcome outcome;
    long long number;
    char *problem; /* NULL if it was done */
};
/* One command with these ARGS, of which the first routes it. */
struct answer inspect_ask(struct redis_target *target, const char *verb, const struct bytes *args);

/* Deletes a key on that very node, and returns whether it was there. */
long long inspect_unlink_on(struct redis_target *target, const struct redis_node *node, struct bytes key);

struct inspection {
    void (*list)(void *data, struct bytes ops);                        /* NULL to act on the keys */
    void (*patterns)(void *data, const struct sweep_matcher *matcher); /* at the end; may be NULL */
    void *data;
    int64_t limit_ms; /* 0 for none */
    struct scan_counts counts;
};
/* One pass of these sweeps. ERROR_DOWN if it may go better another time, which includes running out of time. */
bool inspect_scan(struct redis_target *target, struct bytes sweeps, struct inspection *inspection, GError **error);
/* Appends a sweep that deletes what a glob takes. */
void sweep_of_glob(GString *sweeps, struct bytes glob);
