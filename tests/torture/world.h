/* All the processes of one torture run. */
#pragma once

#include "tests/rig/stack.h"
#include "tests/torture/caches.h"

enum { SECOND_DELETE_MS = 400 };

struct topology {
    const char *name;
    enum cache_kind cache;
    bool kafka;
    bool hosts;   /* unstale knows both MySQL servers, rather than one address that moves */
    bool standby; /* two sidecars in an ha_group */
    bool group;   /* the MySQL servers are a replication group, not a source and its replica */
};

struct world {
    const struct topology *topology;
    struct server *databases[2];
    struct server *voter; /* the third member of a group, which never becomes its primary */
    int source;           /* index into `databases`; other threads read it atomically */
    struct proxy *mysql_links[2];
    struct proxy *redis_link; /* only to a single Redis */
    struct caches caches;
    struct server *kafka;
    struct process *worker;
    int sidecar_count;
    struct stack *sidecars[2];
    int http_ports[2];
    const char *clock_path;
    _Atomic bool clock_behind;    /* the sidecars' clock, of MySQL's */
    _Atomic gint64 started_us[2]; /* when each sidecar last started */
    bool extra_rule;
    GPtrArray *ended; /* processes under test that ended in this round */
};

struct world *world_start(struct stack *s, const struct topology *topology, const char *mysql_kind);
struct server *world_source(struct world *world);
struct server *world_replica(struct world *world);
/* Waits until the replica has what the source has now. */
void world_catch_up(struct world *world);

/* These do not wait for `ready`, since the servers may be down. */
void world_start_sidecar(struct world *world, struct stack *sidecar);
void world_start_worker(struct world *world);
void world_restart_database(struct world *world, struct server *database);
/* Makes the replica the source. The old source must be down, and follows the new one after its restart. */
void world_promote(struct world *world);
/* For a group. Waits until the other member is the primary, and has the load write there. */
void world_follow_election(struct world *world);
/* Brings a member back that has been restarted. */
void world_rejoin(struct world *world, struct server *member);
void world_step_clock(struct world *world, int offset_seconds);
void world_write_settings(struct world *world);

/* Waits until every server is in step and unstale says that it has done everything. */
void world_settle(struct world *world);
/* The ends of the logs of what has run in this round. */
void world_print_logs(struct world *world);
/* After a round that passed: a later failure need not print the logs of what has ended so far. */
void world_forget_ended(struct world *world);
