#pragma once

/* One rule as the file gives it. Its texts stay nodes, so that whoever compiles them can point at a mistake. */

#include "config/field.h"

enum action_kind {
    ACTION_DELETE,
    ACTION_DELETE_TAGGED,
    ACTION_DELETE_MATCHING,
    ACTION_HDEL,
    ACTION_INCR,
    ACTION_SCRIPT,
    ACTION_PUBLISH,
    ACTION_KINDS
};

enum row_event { EVENT_INSERT = 1, EVENT_UPDATE = 2, EVENT_DELETE = 4 };

struct action_settings {
    enum action_kind kind;
    const struct node *at;
    const struct node *keys; /* the key, glob or channel; a script may have any number */
    const struct node *args; /* the member prefix, field or message; a script may have any number */
    const char *lua, *file;
};

enum { MAX_INCLUDES = 32 };

struct include_settings {
    const struct node *at, *table, *as, *join, *changed, *when, *includes;
    int parent; /* an index into the rule's includes, or -1 for the rule's own table */
};

struct rule_settings {
    const struct node *at, *name, *tables, *table_regex, *targets, *event_names, *changed, *when, *let, *sweep;
    const struct node *action_nodes[ACTION_KINDS], *includes_node;
    struct include_settings *includes; /* each after the one that includes it */
    size_t include_count;
    unsigned events; /* of enum row_event */
    int64_t second_delete_ms;
    bool sweep_off;
    struct action_settings *actions; /* in the order of enum action_kind */
    size_t action_count;
};

bool rule_settings_read(struct field_reader *reader, const struct node *map, int64_t second_delete_ms,
                        struct rule_settings *rule, GError **error);
/* Refuses what YAML makes of a list of keys or globs that lacks its dashes or brackets: one text. */
bool keys_check(const struct node *keys, GError **error);
const char *action_name(enum action_kind kind);

extern const struct field RULE_FIELDS[], INCLUDE_FIELDS[];
