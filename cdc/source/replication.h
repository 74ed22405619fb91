/* How other servers' writes reach a server, and whether they do now: as a replica, or as a member of a cluster. */
#pragma once

#include "cdc/source/server.h"

enum { MAX_REPLICATION_LAG_S = 30 };

struct replication {
    bool follows;   /* it is set up as a replica, whether that runs or not */
    bool receives;  /* it applies other servers' writes, as a replica or in a cluster */
    bool unrelated; /* it follows only by channels that bring none of the needed tables; the fields below ignore such
                       channels */
    int64_t lag_s;
    char *problem;             /* why its binlog may not be current, with the fix; or NULL */
    bool cut_off;              /* the problem is that it is outside its cluster's quorum, or behind its cluster */
    bool unknown;              /* the problem is only that this user may not look */
    const char *origin_filter; /* an option such as IGNORE_SERVER_IDS that drops writes to any table; or NULL */
    /* For each channel that is not unrelated, its filters that are set: a GHashTable from names such as
     * "replicate-do-db" to string vectors.
     */
    GPtrArray *filters;
};

bool replication_read(struct server *server, struct replication *replication, GError **error);
void replication_clear(struct replication *replication);
typedef struct replication Replication;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Replication, replication_clear)

/* The filter that keeps this table's rows from the replica, or NULL. */
const char *replication_filter_of(const struct replication *replication, const char *db, const char *name,
                                  bool fold_case);
/* Whether a server that is no replica now has been one since `read`, which may be NULL, and did not log what it
 * applied. */
bool replication_skipped(struct server *server, const struct replication *replication, const struct position *read);
