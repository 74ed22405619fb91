#pragma once

/*
 * One target's marks. Each primary holds a key with the position before which all work is settled. Snapshots, the AOF
 * and replication keep a prefix of the writes, so the mark that a node comes back with tells what it has undone.
 */

#include "invalidator/engine/engine.h"
#include "invalidator/engine/feed.h"

struct marks;

/*
 * `owner` is the instance's id or its ha_group. `nodes` is what marks_nodes gave before, or NULL. With `inherited`,
 * someone else was deleting until now, so a node without a mark is not taken for a new one.
 */
struct marks *marks_new(struct engine *engine, struct target *target, const char *owner, const json_t *nodes,
                        bool inherited);
void marks_free(struct marks *marks);
/* Reads each node's mark, owes what is missing, and writes it anew. With `all` false, only for new connections. */
void marks_renew(struct marks *marks, const struct feed_state *read, bool all);
/* No reply is awaited. */
bool marks_are_idle(const struct marks *marks);
/* Every node that is up has had its mark read, and written if that can be done. */
bool marks_are_current(const struct marks *marks);
json_t *marks_nodes(const struct marks *marks);
