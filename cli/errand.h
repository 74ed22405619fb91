#pragma once

/* An engine for a command that does some work and ends. It keeps no checkpoint and no marks. */

#include "cli/command.h"
#include "invalidator/engine/engine.h"

struct errand {
    GPtrArray *targets;
    struct engine *engine;
    const struct catalog *catalog;
    bool reading;             /* the caller has more to bring */
    void (*show)(void *data); /* called a few times a second; may be NULL */
    void *data;
};

/* Fails if no node is up that any rule uses. Without `watching`, nothing is deleted twice or read again. */
bool errand_start(struct errand *errand, struct event_base *loop, const struct ruleset *rules,
                  const struct catalog *catalog, bool watching, GError **error);
/* Runs the loop until reading is over and all is settled, or has been stuck for a while. */
bool errand_finish(struct errand *errand, GError **error);
void errand_clear(struct errand *errand);
typedef struct errand Errand;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Errand, errand_clear)
