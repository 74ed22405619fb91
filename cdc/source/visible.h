#pragma once

/* Asks a server how much of the source's log other sessions can see. A client gets a transaction before they do. */

#include "cdc/source/server.h"

/* What one call remembers for the next. Start it zeroed. */
struct probe_history {
    struct position *candidate; /* an earlier end of the log, not yet known to be visible */
    int64_t acknowledged;       /* semi-sync's count of transactions at that time */
};

/* *visible may come back NULL, when the server shows nothing new for now. */
bool source_visible(struct server *source, struct probe_history *state, struct position **visible, GError **error);
bool replica_visible(struct server *replica, struct probe_history *state, struct position **visible, GError **error);
