#pragma once

#include "cdc/source/server.h"
#include "cdc/stream/progress.h"

/*
 * Decides whether a server can continue from where we are. On the server that we left, that is by file and offset,
 * which starts at once and lets the reader check that the log is still the same; on any other, by GTIDs.
 */
bool resume_plan(struct server *server, const struct progress *progress, bool *by_file, GError **error);
