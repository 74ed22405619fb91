/* Commands for a Redis. On a Cluster any node will do, since the rig follows MOVED and ASK. */
#pragma once

#include "tests/rig/server.h"

/* `format` is hiredis's: spaces part the arguments, and %s, %d or %b (pointer, size_t) fill them in.
 * An error reply fails the case, but CLUSTERDOWN only if it lasts. The connection is kept, so SELECT lasts. */
const redisReply *redis(struct server *server, const char *format, ...);
/* The same, but an error reply is returned. */
const redisReply *redis_try(struct server *server, const char *format, ...);
/* One field of INFO, or "" if it is not there. */
const char *redis_info(struct server *server, const char *field);
/* How often a command, in lower case, has been called since the case began. */
long redis_calls(struct server *server, const char *command);

bool key_exists(struct server *server, const char *key);
void keys_fill(struct server *server, const char *const *keys);
/* Waits until they are gone. */
void keys_expect_gone(struct server *server, const char *const *keys);
/* Checks now, so settle() first. */
void keys_expect_present(struct server *server, const char *const *keys);

/* PREFIXfirst to PREFIXlast, in bulk; not for a Cluster. */
void keys_fill_range(struct server *server, const char *prefix, int first, int last);
/* How many keys on this node match a glob. */
long keys_count(struct server *server, const char *glob);

bool redis_answers(struct server *server);
