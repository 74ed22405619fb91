#pragma once

/* What every command shares: its arguments, its settings, and how it ends. */

#include "invalidator/rules/ruleset.h"

#include <event2/event.h>

struct invocation {
    const struct command *command;
    int argc;
    char **argv; /* after command_parse, the words that are not options */
    char *path;  /* of the settings file */
    struct event_base *loop;
};

struct command {
    const char *name, *operands, *summary, *example;
    /* False with no error if it has already said what is wrong. ERROR_SETTINGS exits with 2, all else with 1. */
    bool (*run)(struct invocation *call, GError **error);
};

extern const struct command RUN_COMMAND, RETRY_COMMAND, REPLAY_COMMAND, SWEEP_COMMAND, CHECK_COMMAND, EXPLAIN_COMMAND,
    INIT_COMMAND, AUDIT_COMMAND, STATUS_COMMAND, WAIT_COMMAND;

/* Also takes -c and --help. `options` may be NULL. Other words are refused unless the command has operands. */
bool command_parse(struct invocation *call, const GOptionEntry *options, GError **error);
/* The texts that command_parse stored. */
void options_free(const GOptionEntry *options);
/* Loads and checks all that needs no server, and sets up the log. */
struct ruleset *command_load(const struct invocation *call, enum settings_scope scope, GError **error);
/* Checks a --table option, which may be NULL, against the rules. */
bool command_check_tables(const char *tables, const struct ruleset *rules, const struct catalog *catalog,
                          GError **error);

/* Writes packed ops to stdout, one key a line. `data` is unused, so that it can serve as a callback. */
void ops_print(void *data, struct bytes ops);
