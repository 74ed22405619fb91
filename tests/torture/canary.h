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
    struct lag_findings findings;
};

void canaries_create(struct server *source);
const char *canaries_rules(void);
/* Changes the next canary row, or looks once more at the keys of the last one. Safe on any thread. */
void canary_watch(struct canary *canary, struct client *client);
void lag_findings_add(struct lag_findings *sum, const struct lag_findings *more);
