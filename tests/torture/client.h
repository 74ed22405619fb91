/* The connections of one thread of the load. Unlike the rig's, they expect servers to fail, and come back later. */
#pragma once

#include "tests/torture/world.h"

struct client {
    struct world *world;
    MYSQL *sessions[2];
    unsigned error; /* of the last statement */
    redisContext *nodes[MOST_NODES];
    int node; /* the one to try first */
};

/* One statement on one of world->databases. Returns the rows that it changed, or the number that it selected
 * (0 for no row), or -1 after an error, which also ends the session. */
gint64 client_sql(struct client *client, int database, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* A command with an integer reply, sent to whichever node takes it. -1 if none does. */
gint64 client_redis(struct client *client, const char *format, ...);
void client_close(struct client *client);
