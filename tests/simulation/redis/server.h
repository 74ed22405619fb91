/*
 * Simulated Redis servers, alone or as a Cluster, for the real Redis target to talk to. They know a fixed set of keys,
 * and the commands that scans and the key index use.
 */
#pragma once

#include "invalidator/ops/op.h"
#include "tests/simulation/scheduler.h"

/* Each list has some pages, and last a key that only looks like one. */
enum { LIST_COUNT = 4, KEYS_A_LIST = 8, KEY_COUNT = LIST_COUNT * KEYS_A_LIST, SERVER_COUNT = 3, FIRST_PORT = 7000 };

struct redis_server {
    uint64_t written[KEY_COUNT]; /* the number of the write that stored each key, or 0 if it is not there */
    uint64_t snapshot[KEY_COUNT];
    unsigned process, epoch;
    bool replica;
    const char *refused, *refusal; /* a command, and the error for it */
    unsigned infos, swaps, migrations;
};

/* One connection, as the server sees it. */
struct client {
    struct redis_server *server;
    bool asking, tracking, subscribed, dropped;
    GString *notices; /* held back until the end of the server's turn */
};

struct network {
    struct scheduler scheduler;
    struct redis_server servers[SERVER_COUNT];
    bool clustered;
    unsigned epoch;
    struct redis_server *owners[KEY_COUNT];
    struct redis_server *importers[KEY_COUNT]; /* while the key's slot is on the move */
    uint64_t writes;
    int max_latency_ms, max_notice_ms;
    GPtrArray *clients;
    bool foreign_key_lost;
};

const char *key_name(unsigned key);

static inline bool key_is_foreign(unsigned key)
{
    return key % KEYS_A_LIST == KEYS_A_LIST - 1;
}

/* Where an application finds that key, or would write it. */
struct redis_server *key_home(struct network *network, unsigned key);
/* Stores or removes a key, and announces that. */
void server_write(struct network *network, struct redis_server *server, unsigned key, uint64_t written);
void server_flush(struct network *network, struct redis_server *server);
/* Runs a command, whose arguments are in wire form, and appends the reply. */
void server_answer(struct network *network, struct client *client, const char *verb, struct bytes args, GString *out);
