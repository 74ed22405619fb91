/* The look at MySQL that comes before a stream. */
#pragma once

#include "cdc/schema/load.h"
#include "invalidator/source/source.h"

struct event_base;

/* Blocking. A server that cannot serve is ERROR_REFUSED, with all of its problems. */
bool preflight_run(struct server *server, const struct ruleset *rules, struct preflight *preflight, GError **error);
void preflight_clear(struct preflight *preflight);
typedef struct preflight Preflight;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Preflight, preflight_clear)

/* The same on a thread. */
struct activity *preflight_start(struct event_base *loop, const struct ruleset *rules, const struct position *read,
                                 enum preflight_mode mode, preflight_handler *handler, void *data);
