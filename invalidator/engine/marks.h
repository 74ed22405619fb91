/*
 * Finds out what a target has undone. Each of its primaries holds a mark with the position before which all work is
 * settled. Snapshots, the AOF and replication all keep a prefix of the writes, so a node that has lost deletes has
 * lost the later marks too, and the mark that it comes back with says where to read from again.
 */
#pragma once

#include "base/clock.h"
#include "invalidator/engine/bookmarks.h"
#include "invalidator/engine/ledger.h"
#include "invalidator/target/target.h"

/*
 * `owner` is the instance's id or its ha_group. `nodes` is what marks_nodes gave before, or NULL. With `inherited`,
 * another instance was at work until now, so a node without a mark is not taken for a new one.
 */
struct marks *marks_new(struct clock clock, struct ledger *ledger, struct target *target, struct sweeps *sweeps,
                        const char *owner, const json_t *nodes, bool inherited);
void marks_close(struct marks *marks);

/* Reads each node's mark, owes what it lacks, and writes it anew; with `all` false, only on new connections. The
 * positions are those of the live stream. */
void marks_renew(struct marks *marks, const struct position *done, const struct position *seen, bool all);
/* No reply is awaited. */
bool marks_are_idle(const struct marks *marks);
/* Every node that is up has had its mark read. */
bool marks_are_current(const struct marks *marks);
/* The run_ids of the processes that are known not to have undone anything, for the checkpoint. */
json_t *marks_nodes(const struct marks *marks);
