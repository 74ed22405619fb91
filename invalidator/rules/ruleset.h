#pragma once

/* The rules of one settings file, compiled. Reference-counted, and immutable but for the counters. */

#include "cdc/schema/catalog.h"
#include "invalidator/rules/rule_compile.h"
#include "invalidator/rules/samples.h"

#include <stdatomic.h>

struct lookup_counters {
    atomic_uint_fast64_t queries, query_us;
};

struct ruleset {
    struct settings *settings;
    struct rule *rules;
    size_t count, rule_target_count;
    struct keyspace *keyspaces; /* by target */
    GHashTable *scripts;        /* their text, by SHA-1 */
    GHashTable *by_head;        /* GPtrArray of rules, by the fixed text that their tables' names start with */
    GPtrArray *including;       /* the rules that have includes */
    struct lookup_counters *lookups;
    struct samples *samples; /* a reload hands them on */
    uint64_t head_lengths;   /* a bit for each length among those */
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
/* Whether some rule could include this table. */
bool ruleset_may_include(const struct ruleset *rules, const char *db, const char *name, bool fold_case);
/* Accepts the tables that have rules, and those that could be included. */
struct table_filter ruleset_filter(const struct ruleset *rules);
