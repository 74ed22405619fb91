/*
 * A second connection to a node, on which Redis announces each key under some prefixes that is written, deleted or
 * expires, in any DB. It serves once: after `lost` it does nothing more.
 */
#pragma once

#include "invalidator/target/redis/node.h"

/* Do not free the tracking from one of these. */
struct tracking_calls {
    void (*started)(void *data); /* every later change will be announced */
    void (*changed)(void *data, struct bytes key);
    /* `refused` if another try would end the same, until someone changes the server or its ACL. */
    void (*lost)(void *data, const char *reason, bool refused);
};

/* Why it is no use to try on this node, or NULL. */
const char *tracking_obstacle(const struct redis_node *node);
/* The node must be up. `prefixes` are strings, none of which begins with another. */
struct tracking *tracking_new(const struct redis_node *node, const GPtrArray *prefixes,
                              const struct tracking_calls *calls, void *data);
/* Only the handlers of tracking_ping are still called. */
void tracking_free(struct tracking *tracking);
/* Between `started` and `lost`. The reply follows all that Redis had announced by the time that it read the PING. */
void tracking_ping(struct tracking *tracking, reply_handler *handler, void *data);
