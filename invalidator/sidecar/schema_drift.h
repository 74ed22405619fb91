/* Compares the stream's catalog with the server's schema now and then, in the background. */
#pragma once

#include "base/clock.h"
#include "invalidator/source/source.h"

struct schema_drift_calls {
    /* Where the stream stands now, or NULL if there is none. */
    const struct stream_state *(*stream)(void *data);
    /* These struct table differ from the stream's, and the binlog does not explain it. */
    void (*drifted)(void *data, const GPtrArray *tables);
};

struct schema_drift *schema_drift_new(struct clock clock, struct source *source, const struct ruleset *rules,
                                      const struct schema_drift_calls *calls, void *data);
void schema_drift_free(struct schema_drift *drift);

/* Reads the server's schema at once, and from now on for these rules. */
void schema_drift_compare(struct schema_drift *drift, const struct ruleset *rules);
/* The same with a schema that was read just before the stream began. */
void schema_drift_take(struct schema_drift *drift, const struct catalog *fresh);
/* A comparison that was asked for, or that found a difference, is not finished. */
bool schema_drift_is_busy(const struct schema_drift *drift);
