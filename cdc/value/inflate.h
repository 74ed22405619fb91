#pragma once

/* MariaDB's compressed rows, statements and columns. No I/O. */

#include "base/cursor.h"

#include <glib.h>

enum { MAX_INFLATED_BYTES = 256 << 20 };

/* Both append to `out`, and fail on what is malformed or would pass MAX_INFLATED_BYTES. */
bool inflate_event(struct bytes packed, GString *out);
bool inflate_column(struct bytes packed, GString *out);
