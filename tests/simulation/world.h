/*
 * A simulated installation: a database, some caches, and one or two instances of the real sidecar.
 *
 * A place in the log is the number of transactions before it. Each row has one key, which a reader caches again the
 * moment that it is removed, and with the oldest value that the promise allows: from the server that is furthest
 * behind, as it was second_delete ago. So a key is fresh only if it was removed late enough.
 */
#pragma once

#include "invalidator/sidecar/sidecar.h"
#include "tests/simulation/scheduler.h"

enum table_id { USERS, ITEMS, LISTS, PARTS, TABLE_COUNT };
enum { ROWS = 3, MAX_TRANSACTIONS = 64, SIM_SERVERS = 2, SIM_TARGETS = 2, SIM_NODES = 2, SIM_INSTANCES = 2 };

extern const char *const TABLE_NAMES[TABLE_COUNT];
/* The key of each row. It lives on the node whose number is that of the row, modulo their count. */
extern const char *const KEY_NAMES[TABLE_COUNT][ROWS];

enum logged_as {
    LOGGED_ROWS,
    LOGGED_WITHOUT_KEY, /* as a cascade or a MINIMAL image is: the key's column is missing */
    LOGGED_STATEMENT,
    /* Each row of PARTS belongs to one of two owners, which its rule includes, and which it is deleted with. */
    LOGGED_MOVE,
    LOGGED_OWNER_UPDATE,
    LOGGED_OWNER_DELETE,
};

enum { NO_OWNER = 2 };

struct transaction {
    enum table_id table;
    unsigned rows; /* a bit for each */
    enum logged_as logged_as;
    unsigned owner;       /* that changes, or that the part moves to */
    uint8_t owners[ROWS]; /* of the parts after it */
    int64_t commit_ms, visible_ms[SIM_SERVERS];
};

struct database {
    struct transaction log[MAX_TRANSACTIONS];
    unsigned head, purged;
    unsigned servers; /* the source, and perhaps a replica */
    bool down;
    struct position *positions[MAX_TRANSACTIONS + 1];
    GPtrArray *streams; /* the timers that a commit wakes */
};

struct key {
    unsigned removed_at; /* the end of the log when it was last removed */
    unsigned fresh_to;   /* its value has all changes before this place */
    unsigned told_to;    /* the same for the copy that a subscriber fetched on the last message */
};

/* What a snapshot holds. */
struct node_data {
    struct key keys[TABLE_COUNT][ROWS];
    char mark[256], lock[8];
    int64_t lock_until_ms;
};

struct cache_node {
    struct node_data data, snapshot;
    unsigned ever_fresh_to[TABLE_COUNT][ROWS]; /* rollbacks aside */
    bool down, refusing;
    uint64_t connection;
    char run_id[16];
    int64_t back_ms;  /* when it last came up */
    int64_t empty_ms; /* as in struct target_node */
};

struct cache {
    struct cache_node nodes[SIM_NODES];
    unsigned node_count;
    bool indexed;          /* the key index is ready */
    unsigned index_epoch;  /* grows when it is lost */
    int64_t busy_until_ms; /* until then it answers nothing, and has a backlog */
};

struct instance {
    struct store store;
    struct world *world;
    struct sidecar *sidecar; /* NULL while it is not running */
    struct source *source;
    GPtrArray *targets;

    bool cut_off; /* from the database */
    struct checkpoint on_disk, in_flight;
    struct catalog *catalog_on_disk, *catalog_in_flight;
    struct timer *disk;
};

struct world {
    struct scheduler scheduler;
    struct clock clock;
    const struct ruleset *rules;
    size_t max_waiting_bytes;
    int max_latency_ms;
    int page_ms;               /* what each page of a scan takes besides the latency */
    unsigned small_sweep_keys; /* a pattern that takes so many is deferred; 0 for none */
    struct database database;
    struct cache caches[SIM_TARGETS];
    struct instance instances[SIM_INSTANCES];
    char *failure; /* the first invariant that broke */
};

/* Settings for the tables, with these lines on top. */
struct ruleset *world_rules(const char *settings);
/* Nothing runs yet, so the caller may still change its shape. */
struct world *world_new(const struct ruleset *rules);
void world_free(struct world *world);
void world_fail(struct world *world, const char *format, ...) G_GNUC_PRINTF(2, 3);

static inline int64_t world_now(const struct world *world)
{
    return world->scheduler.now_ms;
}

static inline void world_run(struct world *world, int64_t ms)
{
    scheduler_run(&world->scheduler, ms);
}

/* How long some request takes. */
static inline int64_t world_latency_ms(const struct world *world)
{
    return g_random_int_range(0, world->max_latency_ms + 1);
}

/* Whether the rules put that table's keys in that target. */
static inline bool world_caches(unsigned target, enum table_id table)
{
    return target == 0 || table == USERS;
}

static inline struct cache_node *world_node(struct world *world, unsigned target, unsigned row)
{
    return &world->caches[target].nodes[row % world->caches[target].node_count];
}
