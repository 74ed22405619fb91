/* Takes a command to whichever node of a target has its key, through redirects and one quick retry. */
#pragma once

#include "base/rate_limit.h"
#include "invalidator/target/redis/topology.h"

struct request {
    const char *verb;
    uint32_t count;
    struct bytes args, key; /* in wire form, and the key to route by; both must last until `done` */
    /* Called once, perhaps before router_send returns. `reply` is NULL if no node answered. */
    void (*done)(struct request *request, enum outcome outcome, const redisReply *reply);

    struct redis_target *target;
    unsigned redirects;
    bool retried;
    int64_t deadline_ms;
};

enum page_size { PAGE_FIRST, PAGE_LATER, PAGE_SIZES };

struct page_queue {
    GQueue waiting; /* walks */
    unsigned running;
    bool starting;
};

struct redis_target {
    struct target base;
    const struct target_settings *settings;
    struct settings *settings_owner; /* those that it started with, which a reload cannot change */
    struct event_base *loop;
    struct topology *topology;
    GHashTable *scripts; /* of all the rules that it has had, by SHA-1 */
    size_t bytes_in_flight, bytes_stuck;
    struct rate_limit sweep_limit, small_sweep_limit;
    struct key_index *key_index; /* NULL unless it is kept */
    bool single_keys;            /* a proxy has refused a delete of many */
    GQueue parked;               /* struct request that wait for their node */
    struct timer *timer;
    unsigned last_up;
    bool closing;

    /* For walks.c, members.c and removed.c. */
    GHashTable *walked;
    size_t walk_bytes, removed_bytes;
    struct page_queue pages[PAGE_SIZES];
    GQueue removed;
    int64_t removed_refused_until_ms;

    /* For marks.c: the key of each mark that has been written to a Cluster, by its slot. */
    GHashTable *mark_keys;

    /* For lock.c: another holder's heartbeat, and when it was first seen. */
    char *heartbeat;
    int64_t heartbeat_ms;
};

bool router_open(struct redis_target *target, GError **error);
/* Ends every request with OUTCOME_RETRY. */
void router_close(struct redis_target *target);
void router_send(struct redis_target *target, struct request *request);
/* The same for these ARGS, which it copies. The first is the key, unless `key` has data. */
typedef void answer_handler(void *data, enum outcome outcome, const redisReply *reply);
void router_ask(struct redis_target *target, const char *verb, const struct bytes *args, struct bytes key,
                answer_handler *done, void *data);

/* Runs the loop until every primary has had its first try, and fails unless they are all up. */
bool router_await(struct redis_target *target, GError **error);
size_t router_backlog_bytes(struct redis_target *target);
