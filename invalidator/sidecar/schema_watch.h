/* Compares the stream's catalog with the server's schema now and then, in the background. */
#pragma once

#include "invalidator/engine/feed.h"

struct schema_watch_calls {
    /* Where the stream stands now, or NULL if there is none. */
    const struct feed_state *(*stream)(void *data);
    /* These struct table differ from the stream's, and the binlog does not explain it. */
    void (*drifted)(void *data, const GPtrArray *tables);
};

struct schema_watch *schema_watch_new(struct event_base *loop, const struct ruleset *rules,
                                      const struct schema_watch_calls *calls, void *data);
void schema_watch_free(struct schema_watch *watch);

/* Reads the server's schema at once, and from now on for these rules. */
void schema_watch_compare(struct schema_watch *watch, const struct ruleset *rules);
/* The same with a schema that was read just before the stream began. */
void schema_watch_take(struct schema_watch *watch, const struct catalog *fresh);
/* A comparison that was asked for, or that found a difference, is not finished. */
bool schema_watch_is_busy(const struct schema_watch *watch);
