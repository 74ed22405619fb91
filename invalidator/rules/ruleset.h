#pragma once

/* The rules of one settings file, compiled. Reference-counted, and immutable but for the counters. */

#include "cdc/schema/catalog.h"
#include "invalidator/rules/keyspace.h"
#include "invalidator/rules/template.h"

#include <stdatomic.h>

struct action {
    enum action_kind kind;
    GPtrArray *keys, *args; /* struct template */
    uint64_t slots;
    char *sha1;          /* of a script */
    GPtrArray *globs;    /* those of the rule's `sweep` that go with it */
    GPtrArray *replaced; /* the keys whose own shapes those stand in for */
};

struct condition {
    int slot;
    const struct node *values;
};

struct rule_counters {
    atomic_uint_fast64_t rows, keys, hits, skips;
};

struct rule {
    const struct rule_settings *settings;
    size_t index;
    char *name;
    GPtrArray *tables; /* struct table_pattern */
    GRegex *regex, *folded_regex;
    struct scope scope;
    uint64_t group_slots;   /* those that table_regex fills */
    GArray *conditions;     /* struct condition */
    GArray *actions;        /* struct action */
    GPtrArray *sweep_globs; /* struct template */
    GArray *targets;        /* int */
    size_t first_outlet;    /* it has one for each target */
    struct rule_counters *counters;
};

struct table_pattern {
    const struct node *at;
    char *db, *name;
    bool literal;
};

struct ruleset {
    struct settings *settings;
    struct rule *rules;
    size_t count, outlet_count;
    struct keyspace *keyspaces; /* by target */
    GHashTable *scripts;        /* their text, by SHA-1 */
    GHashTable *by_head;        /* GPtrArray of rules, by the fixed text that their tables' names start with */
    uint64_t head_lengths;      /* a bit for each length among those */
};

struct ruleset *ruleset_new(const struct settings *settings, GError **error);
struct ruleset *ruleset_load(const char *path, enum settings_scope scope, GError **error);
struct ruleset *ruleset_ref(const struct ruleset *rules);
void ruleset_unref(struct ruleset *rules);
typedef struct ruleset Ruleset;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ruleset, ruleset_unref)

/* The rules of a table. */
GPtrArray *ruleset_match(const struct ruleset *rules, const char *db, const char *name, bool fold_case);
bool rule_matches(const struct rule *rule, const char *db, const char *name, bool fold_case);
/* Whether it could match some table of this database. */
bool rule_may_match(const struct rule *rule, const char *db, bool fold_case);
/* What a named group of table_regex took from this table's name. */
char *rule_group(const struct rule *rule, const char *db, const char *name, const char *group);
struct table_filter ruleset_filter(const struct ruleset *rules);

/* The server's own databases, which no rule matches. */
bool database_is_system(const char *db);
/* Reads db.table, where either may be a glob or stand in backticks. NULL if it is not of that form. */
struct table_pattern *table_pattern_new(const char *text);
void table_pattern_free(void *pattern);
bool table_pattern_matches(const struct table_pattern *pattern, const char *db, const char *name, bool fold_case);
