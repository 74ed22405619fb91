#pragma once

/* Where to start reading, for a start that a person has named. Errors name the oldest start that there is. */

#include "cdc/source/server.h"

/* The start of the last file that began before this time. It reads only the heads of a few files. */
struct position *seek_time(const struct mysql_settings *settings, struct server *server, int64_t time_s,
                           GError **error);
/* Checks that the log still has this position, and that an event starts there. */
bool seek_check(const struct mysql_settings *settings, struct server *server, const struct position *position,
                GError **error);
