/*
 * The indexed keys of one primary, for as long as nothing casts doubt on them: it starts to track, scans once, and then
 * holds every key that exists, and a few that have just gone. After a loss it is of no more use.
 *
 * A notice does not tell a write from a delete or an expiry. So its key is added, and doubted. A doubted key leaves
 * when EXISTS denies it, unless another notice for it has come since EXISTS was sent.
 */
#pragma once

#include "base/replies.h"
#include "invalidator/target/redis/index/key_set.h"
#include "invalidator/target/redis/index/tracking.h"
#include "invalidator/target/redis/router.h"

/* What the indexes of a target's nodes share. It must outlast them. */
struct index_context {
    struct redis_target *target;
    GPtrArray *shapes;
    size_t bytes;                /* of them all */
    void (*changed)(void *data); /* one has loaded, is lost, or has caught up; do not close it from here */
    void *data;
};

struct node_index {
    struct page_reader reader;
    struct index_context *context;
    struct replies replies;
    char *label;
    uint64_t connection;
    struct key_set keys;
    bool loaded;
    char *loss;           /* why it is lost, or NULL */
    bool lasting;         /* that would happen again: the server refuses, or the keys do not fit */
    unsigned catching_up; /* replies that node_index_catch_up still waits for */

    struct tracking *tracking;
    GString *match;
    size_t bytes;
    struct key_set doubted;
    GString *verifying; /* the keys for which EXISTS is under way, in wire form */
    struct cursor unanswered;
    GString *last_verified;
    struct timer *timer;
    bool counted;
    uint64_t swaps, infos; /* the node's count of those commands */
};

struct node_index *node_index_new(struct index_context *context, const struct redis_node *node);
void node_index_close(struct node_index *index);
/* Loses it if the node is no longer the primary on the connection that it was. */
void node_index_check(struct node_index *index);
void node_index_lose(struct node_index *index, const char *reason, bool lasting);

static inline bool node_index_is_ready(const struct node_index *index)
{
    return index && index->loaded && !index->loss;
}

/* For one that is ready. Once `catching_up` is 0 again, it is lost or has every key that was written before the call.
 */
void node_index_catch_up(struct node_index *index);
