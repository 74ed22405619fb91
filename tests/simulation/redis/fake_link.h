/* Takes the place of link.c and of the real clock, so that the rest of the Redis target runs as it is. */
#pragma once

#include "tests/simulation/redis/server.h"

/* All links and timers from now on belong to this network. */
void network_use(struct network *network);
/* Sends the notices that have gathered, as the servers do at the end of a turn of their loop. */
void network_end_turn(struct network *network);
/* Closes the server's connections, or only those that track. What was in flight on them is lost. */
void server_drop_clients(struct network *network, const struct redis_server *server, bool only_tracking);
