/* The lag: the age of the oldest committed change whose first removal is not done, by whatever route. */
#pragma once

#include "invalidator/sidecar/pipeline.h"

struct lag {
    int64_t ms;
    char *cause;      /* the rule and the reason; NULL if there is no lag */
    int64_t *rule_ms; /* for each of the pipeline's rules */
};

/* The stream is connected, but MySQL has not even sent its heartbeats for a while. */
bool stream_is_silent(const struct pipeline *pipeline);

struct lag lag_measure(const struct pipeline *pipeline);
void lag_clear(struct lag *lag);
typedef struct lag Lag;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Lag, lag_clear)
