/* An engine for a command that does some work and ends. It keeps no checkpoint and no marks. */
#pragma once

#include "cli/command.h"
#include "invalidator/engine/engine.h"

struct oneshot {
    /* For the caller to set. */
    struct source *source; /* with NULL, nothing is deleted twice or read again */
    struct selection selection;
    int64_t rate;
    bool reading;             /* the caller has more to bring */
    void (*show)(void *data); /* called a few times a second; may be NULL */
    void *data;

    struct event_base *loop;
    GPtrArray *targets;
    struct key_judge *judge;
    struct engine *engine;
    const struct catalog *catalog;
};

/* Fails if no node is up that any rule uses. */
bool oneshot_start(struct oneshot *oneshot, struct event_base *loop, const struct ruleset *rules,
                   const struct catalog *catalog, GError **error);
/* Runs the loop until reading is over and all is settled, or has been stuck for a while. */
bool oneshot_finish(struct oneshot *oneshot, GError **error);
void oneshot_clear(struct oneshot *oneshot);
typedef struct oneshot Oneshot;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Oneshot, oneshot_clear)
