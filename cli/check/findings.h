#pragma once

/* What `check` looks at, and how it says what it finds. */

#include "cli/inspect.h"

enum verdict {
    VERDICT_OK,
    VERDICT_NOTE,
    VERDICT_WARNING,
    VERDICT_PROBLEM,
    VERDICT_MISTAKE /* in the settings */,
    VERDICTS
};

struct findings {
    unsigned counts[VERDICTS];
};

/* Prints one line. */
void finding(struct findings *findings, enum verdict verdict, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Mistakes that need no server to be seen, but that `run` accepts since such keys could exist. */
void check_templates(struct findings *findings, const struct ruleset *rules);
/* Whether a sample of the cached values holds the rows that the rules say. */
void check_values(struct findings *findings, struct event_base *loop, const struct ruleset *rules);
/* Returns the ruled tables, or NULL if they could not be read. */
struct catalog *check_mysql(struct findings *findings, const struct ruleset *rules);
/* `sweeps` has the shapes of the rules for this target, or is NULL. */
void check_redis_commands(struct findings *findings, struct redis_target *target, const struct batch *sweeps);
/* Which globs of delete_matching can be indexed, and what the others cost. */
void check_redis_index(struct findings *findings, struct redis_target *target);
/* `catalog` may be NULL. */
void check_redis(struct findings *findings, struct redis_target *target, const struct catalog *catalog);
void check_kafka(struct findings *findings, const struct settings *settings);
