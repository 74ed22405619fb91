/* The whole of `unstale run` but its process: standing by, being active, reloading and stopping. */
#pragma once

#include "invalidator/sidecar/election.h"
#include "invalidator/sidecar/pipeline.h"

struct sidecar_calls {
    void (*failed)(void *data, const GError *error); /* it cannot go on */
    void (*reloaded)(void *data, const struct settings *settings);
    void (*run_loop)(void *data); /* for a moment; sidecar_stop calls it */
};

struct sidecar {
    struct environment world;
    const struct sidecar_calls *calls;
    void *data;
    struct ruleset *rules;
    struct election *election; /* NULL without an ha_group */
    struct pipeline *pipeline; /* NULL while it is not active */
    bool stood_by, ready;
    int64_t connected_ms; /* when it became active, or was last seen connected to MySQL */

    struct activity *preflight; /* for new rules, or for a standby's first look at its own */
    struct ruleset *proposed;   /* those rules */
};

struct sidecar *sidecar_new(const struct environment *world, const struct ruleset *rules,
                            const struct sidecar_calls *calls, void *data);
/* Goes on with these rules once they have been checked against the schema. Whatever is wrong is logged, and the old
 * rules stay. */
void sidecar_reload(struct sidecar *sidecar, const struct ruleset *rules);
/* Starts to look for DDL that was not logged. False on a standby, which has no stream to correct. */
bool sidecar_compare_schema(struct sidecar *sidecar);
/* Leaves its marks and its lock in order, and saves the checkpoint. Only sidecar_free may follow. */
void sidecar_stop(struct sidecar *sidecar);
void sidecar_free(struct sidecar *sidecar);
