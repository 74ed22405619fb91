#pragma once

/* Dates and times as the server prints them. */

#include "cdc/value/column.h"

/* The zone that TIMESTAMPs are shown in: a named one, or the offsets that a server gave. */
struct zone {
    GTimeZone *named;
    GArray *steps; /* struct zone_step, in order */
};

struct zone_step {
    int64_t from, offset; /* seconds */
};

size_t temporal_size(uint8_t type, unsigned scale);
bool temporal_print(const struct column *column, struct bytes bytes, GString *out);
/* A value in the server's 64-bit form, as JSON holds it. */
void temporal_print_packed(uint8_t type, int64_t packed, unsigned scale, GString *out);
