/*
 * The key index of a target: the keys of its `delete_matching` shapes, kept in memory by one node_index for each
 * primary. It only saves scans. Whenever a node's index is in doubt it is dropped and loaded again, and patterns are
 * scanned for meanwhile.
 */
#pragma once

#include "invalidator/target/redis/index/key_set.h"
#include "invalidator/target/redis/router.h"

struct key_index *key_index_new(struct redis_target *target);
/* Every waiter must have been answered or withdrawn. */
void key_index_free(struct key_index *index);
void key_index_rules_changed(struct key_index *index);

bool key_index_covers(struct key_index *index, const struct sweep *sweep);
struct index_status key_index_status(struct key_index *index);

/* Not 0 while every primary's index is ready. If two calls agree, it has been so all the while, with the same nodes. */
uint64_t key_index_epoch(struct key_index *index);
/* The keys of each primary in turn, and then NULL. Only while the epoch is not 0. */
const struct key_set *key_index_keys(const struct key_index *index, guint number);

struct index_waiter {
    void (*done)(struct index_waiter *waiter);
};

/* Calls `done`, later, when the index has every key that was written before this call, or its epoch has changed. */
void key_index_await(struct key_index *index, struct index_waiter *waiter);
void key_index_withdraw(struct key_index *index, struct index_waiter *waiter);
