#pragma once

/* One destination. It takes a command to whichever node has its key, through redirects and one quick retry. */

#include "invalidator/redis/topology.h"
#include "invalidator/rules/ruleset.h"

/* Named for what the caller must do. */
enum outcome {
    OUTCOME_DONE,
    OUTCOME_RETRY,    /* later: the node is down, or cannot serve just now */
    OUTCOME_DENIED,   /* after someone has changed an ACL or a proxy */
    OUTCOME_REJECTED, /* never: the key is of another type, or the script is at fault */
};

struct request {
    const char *verb;
    uint32_t count;
    struct bytes args, key; /* in wire form, and the key to route by; both must last until `done` */
    /* Called once, perhaps before target_send returns. `reply` is NULL if no node answered. */
    void (*done)(struct request *request, enum outcome outcome, const redisReply *reply);

    struct target *target;
    unsigned redirects;
    bool retried;
    int64_t deadline_ms;
};

struct target {
    const struct target_settings *settings;
    struct event_base *loop;
    int index;
    struct topology *topology;
    struct ruleset *rules; /* the latest: for its key space and its sweep_rate */
    GHashTable *scripts;   /* of all the rules that it has had, by SHA-1 */

    size_t bytes_in_flight, bytes_stuck;
    uint64_t recoveries;    /* grows when more of its primaries are up than before */
    int64_t sweep_clock_us; /* when sweeps may next remove keys */
    bool single_keys;       /* a proxy has refused a delete of many */
    void (*changed)(void *data);
    void *changed_data;

    struct settings *owner;
    GQueue parked;
    struct timer *timer;
    unsigned last_up;
    bool closing;
};

/* One struct target for each in the settings. Freeing them ends every request with OUTCOME_RETRY. */
GPtrArray *targets_new(struct event_base *loop, const struct ruleset *rules, GError **error);
void target_set_rules(struct target *target, const struct ruleset *rules);
const struct keyspace *target_keyspace(const struct target *target);
void target_send(struct target *target, struct request *request);
/* Runs the loop until every primary has had its first try, and fails unless they are all up. */
bool target_await(struct target *target, GError **error);
/* The bytes in flight, less those that wait for a node that has stopped answering and must hold up nothing else. */
size_t target_backlog_bytes(struct target *target);
enum outcome reply_outcome(const redisReply *reply);
