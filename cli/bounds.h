#pragma once

/* Times and positions as people type them. No I/O. */

#include "base/error.h"
#include "cdc/position.h"

/* "2h", "90 minutes ago", "2027-01-02 09:30", "2027-01-02T09:30:00Z", "09:30", "yesterday 18:00". Local unless it says.
 */
bool time_parse(const char *text, GDateTime *now, int64_t *time_s, GError **error);
/* FILE:POS, or a file's name for its start. NULL if it is neither. */
struct position *file_position_parse(const char *text, const char *server);
/* NULL if it is no GTID set. */
struct position *gtid_position_parse(const char *text, const char *server);
