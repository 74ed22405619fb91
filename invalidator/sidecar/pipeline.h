/* What an active instance runs: the live stream into the engine, with the checkpoint and the marks kept up. */
#pragma once

#include "base/timer.h"
#include "invalidator/engine/engine.h"
#include "invalidator/rules/joins.h"
#include "invalidator/sidecar/read_lag.h"
#include "invalidator/sidecar/schema_drift.h"
#include "invalidator/sidecar/store.h"

/* All that an instance has of the world. It must outlast the instance. */
struct environment {
    struct clock clock;
    struct source *source;
    GPtrArray *targets;
    struct store *store;
    struct retry_sink retry_sink;
    /* Called now and then with the rules and the schema; may be NULL. */
    void (*sample)(struct key_judge *judge, const struct ruleset *rules, const struct catalog *catalog);
    size_t max_waiting_bytes; /* as in struct engine_options */
};

struct pipeline_options {
    struct environment world;
    /* Another instance has been active, so our checkpoint is old, and that instance's marks say where to go on. */
    bool inherited;
    void (*ready)(void *data);
    void (*failed)(void *data, const GError *error); /* it cannot start */
    void *data;
};

struct pipeline {
    struct pipeline_options options;
    struct ruleset *rules;
    struct engine *engine;
    struct monitor *monitor;
    struct schema_drift *schema_drift;
    struct activity *preflight, *head_start;
    struct catalog *saved;        /* from the store, until the first preflight is done */
    struct change_stream *stream; /* NULL until the preflight is done, and across a gap */
    struct stream_state last;     /* the checkpoint's, or that of a stream that has stopped */
    struct timer *timer;
    bool gap, ready;
    unsigned gaps; /* crossed so far; positions from either side of one cannot be compared */
    int64_t made_ms, sampled_ms, started_ms, renewed_ms;
    struct read_lag read_lag;
    struct read_lag lookup_lag; /* the same for the changes that wait for a lookup */
    bool unmonitored;           /* the stream has connected, and the monitor has not looked since */

    struct joins *checked; /* with the catalog that `rule_errors` is of */
    GArray *rule_errors;
    int64_t complained_ms;
};

struct pipeline *pipeline_new(const struct pipeline_options *options, const struct ruleset *rules, GError **error);
void pipeline_free(struct pipeline *pipeline);

/* Stops reading, and starts the last round of marks. Run the loop until it is idle, and then save. */
void pipeline_wind_down(struct pipeline *pipeline);
bool pipeline_is_idle(const struct pipeline *pipeline);
void pipeline_save(struct pipeline *pipeline);

/* Goes on with other rules, if they fit the preflight's schema. The stream must be running. */
bool pipeline_reload(struct pipeline *pipeline, const struct ruleset *rules, struct preflight *preflight,
                     GError **error);

/* Takes what the stream has read so far. */
void pipeline_poll(struct pipeline *pipeline);
/* Its `done` is NULL before there is any position. */
const struct stream_state *pipeline_read(const struct pipeline *pipeline);
/* When the stream was last known to have read the whole log; or else when the pipeline was made. */
int64_t pipeline_caught_up_ms(const struct pipeline *pipeline);
/* The position before which all is settled, or NULL. */
const struct position *pipeline_settled(const struct pipeline *pipeline);
