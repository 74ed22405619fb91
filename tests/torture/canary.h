/* Checks the lag that unstale reports against the time for which a changed row's keys are seen to stay cached. */
#pragma once

#include "tests/torture/client.h"

/* unstale calls a binlog stream silent only after 5 s, and until then knows of no lag. */
enum { LAG_SLACK_MS = 6000 };

/* Reports are judged if they come from an active, healthy sidecar while a key is stale. */
struct lag_findings {
    gint64 judged;
    gint64 longest_stale_ms;   /* at a judged report */
    gint64 worst_shortfall_ms; /* of the reported lag, below the time that the key had been stale */
};

/* Starts zeroed. */
struct canary {
    int id;
    gint64 changed_us; /* 0 while no change is being watched */
    gint64 seen_us;    /* when a key was last seen stale */
    GMutex lock;       /* for `findings`, which another thread takes */
    struct lag_findings findings;
};

void canaries_create(struct server *source);
const char *canaries_rules(void);
/* Caches the keys of the next row and changes it, unless the last row's keys are still stale. */
void canary_change(struct canary *canary, struct client *client);
/* Pauses briefly, and then judges each sidecar's report if a key is stale. */
void canary_watch(struct canary *canary, struct client *client);
/* What was found since the last call. */
struct lag_findings canary_take_findings(struct canary *canary);
void lag_findings_add(struct lag_findings *sum, const struct lag_findings *more);
