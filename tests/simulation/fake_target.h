/* The simulated caches, behind the target interface. Their scans run the real matcher. */
#pragma once

#include "tests/simulation/world.h"

/* One instance's connections to them. */
GPtrArray *fake_targets_new(struct world *world);

/* Each breaks the node's connections, and what was in flight on them is lost. */
/* As after a flush, a reshard or a full index. A node that goes down or comes up does the same. */
void index_lose(struct cache *cache);
void node_set_down(struct world *world, unsigned target, unsigned node, bool down);
/* A new process, with the data of its snapshot or with none. */
void node_restart(struct world *world, unsigned target, unsigned node, bool from_snapshot);
