#pragma once

/* What an active instance does: it follows the log, and keeps the checkpoint and the marks. */

#include "base/timer.h"
#include "invalidator/sidecar/marks.h"
#include "invalidator/sidecar/monitor.h"
#include "invalidator/sidecar/schema_watch.h"
#include "invalidator/sidecar/state.h"
#include "invalidator/sidecar/survey.h"

struct duty_order {
    struct event_base *loop;
    GPtrArray *targets;
    struct state *state;
    struct handoff handoff;
    /* Another instance has been active, so our checkpoint is old, and its marks say where to go on. */
    bool inherited;
    void (*ready)(void *data);
    void (*failed)(void *data, const GError *error); /* it cannot start */
    void *data;
};

struct duty {
    struct duty_order order;
    struct ruleset *rules;
    struct engine *engine;
    GPtrArray *marks; /* by target */
    struct monitor *monitor;
    struct schema_watch *schema_watch;
    struct task *survey;
    struct feed *feed;      /* NULL until the survey is done, and across a gap */
    struct feed_state last; /* the checkpoint's, or that of a feed that has stopped */
    struct timer *timer;

    bool gap, ready;
    int64_t started_ms, renewed_ms;
    struct catalog *fitted; /* the one that `misfits` is of */
    GArray *misfits;
    int64_t complained_ms;
};

struct duty *duty_new(const struct duty_order *order, const struct ruleset *rules, GError **error);
void duty_free(struct duty *duty);
/* Stops reading, and starts the last round of marks. Run the loop until it is idle, and then save. */
void duty_wind_down(struct duty *duty);
bool duty_is_idle(const struct duty *duty);
void duty_save(struct duty *duty);
/* Goes on with other rules. The survey's catalog must have accepted them. False if it is not streaming yet. */
bool duty_reload(struct duty *duty, const struct ruleset *rules, struct survey *survey);
/* Its `done` is NULL before there is any position. */
const struct feed_state *duty_read(const struct duty *duty);
/* The position before which all is settled, or NULL. */
const struct position *duty_settled(const struct duty *duty);
