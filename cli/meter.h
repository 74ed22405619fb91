#pragma once

/* A progress bar with the time left, on stderr if that is a terminal. */

#include "cdc/source/server.h"

struct meter {
    GArray *files; /* struct log_file, or NULL when nothing is shown */
    uint64_t first, last;
    int64_t start_ms;
};

/* Takes the files. Either position may be NULL, or name no file, for the start or the end of them. */
void meter_start(struct meter *meter, GArray *files, const struct position *from, const struct position *until);
void meter_show(struct meter *meter, const struct position *at, uint64_t keys);
void meter_clear(struct meter *meter);
