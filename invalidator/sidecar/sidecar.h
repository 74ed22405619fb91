#pragma once

/* The whole of `unstale run` but its process: standing by, taking duty, reloading and stopping. */

#include "invalidator/sidecar/duty.h"
#include "invalidator/sidecar/election.h"

struct sidecar {
    struct event_base *loop;
    struct ruleset *rules;
    struct state *state;
    GPtrArray *targets;
    struct handoff handoff;
    struct election *election; /* NULL without an ha_group */
    struct duty *duty;         /* NULL while it is not active */
    bool stood_by, ready;
    int64_t connected_ms; /* when its duty began, or was last seen connected to MySQL */
    GError *error;        /* why it has broken the loop */

    struct task *survey;      /* of new rules, or of a standby's */
    struct ruleset *proposed; /* those rules */
};

struct sidecar *sidecar_new(struct event_base *loop, const struct ruleset *rules, struct handoff handoff,
                            GError **error);
/* Reads the settings file again. Whatever is wrong with it is logged, and the old rules stay. */
void sidecar_reload(struct sidecar *sidecar);
/* Starts to look for DDL that was not logged. False on a standby, which has no stream to correct. */
bool sidecar_compare_schema(struct sidecar *sidecar);
/* Runs the loop for a moment to leave its marks and its lock in order, and saves the checkpoint. */
void sidecar_free(struct sidecar *sidecar);
