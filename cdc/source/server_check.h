/* Whether a server logs all that we need, and lets us read it. */
#pragma once

#include "cdc/schema/table.h"
#include "cdc/source/replication.h"

struct server_faults {
    GPtrArray *texts; /* each with its fix */
    bool skips;       /* the server keeps changes out of the binlog */
};

/* Finds what keeps the server from serving these struct table. Clear the faults afterwards, even after an error. */
bool server_check(struct server *server, const struct replication *replication, const GPtrArray *tables,
                  struct server_faults *faults, GError **error);
void server_faults_clear(struct server_faults *faults);
typedef struct server_faults ServerFaults;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ServerFaults, server_faults_clear)
