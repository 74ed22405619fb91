#pragma once

/* From replay's options to a range of the log, with a schema to read it by. */

#include "cdc/source/server.h"
#include "cli/command.h"

struct replay_options {
    char *from_position, *from_gtid, *since, *until, *tables, *key, *rate;
    char **files;
    gboolean dry_run, dead_letters;
};

struct replay_range {
    struct position *from, *until;
    int64_t since_s, until_s;
    struct catalog *catalog;
    GArray *files; /* struct log_file, for the progress bar; NULL if their sizes are not known */
    char *label;   /* of the server; NULL if it cannot be reached */
};

bool replay_range_find(const struct replay_options *options, const struct ruleset *rules, struct replay_range *range,
                       GError **error);
void replay_range_clear(struct replay_range *range);
typedef struct replay_range ReplayRange;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ReplayRange, replay_range_clear)
