/* One compiled rule. */
#pragma once

#include "config/rule_settings.h"
#include "invalidator/rules/table_pattern.h"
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

/* An item of `includes`. Its names may hold named groups of table_regex, as in wp_<site>_terms. */
struct include {
    const struct include_settings *settings;
    char *db; /* NULL for that of the rule's own table */
    char *name;
    const char *alias;
    struct table_pattern glob; /* takes every table that it can stand for; its db is NULL as above */
    GArray *conditions;        /* struct condition */
    uint64_t slots;            /* those that are its columns */
    bool in_keys;              /* an action uses one of those, or a column of a table that it includes */
};

struct audit_counts {
    uint64_t checked, stale;    /* keys */
    unsigned wrong, incomplete; /* families */
};

struct rule_counters {
    atomic_uint_fast64_t rows, keys, hits, skips;
    uint64_t found; /* keys that a scan found for it; they count among its keys and its hits */
    /* The lookup thread's share of `rows` and `keys`, and the changes that it had to sweep for. */
    atomic_uint_fast64_t implied_rows, implied_keys, fallbacks;
    /* Near misses that a sweep has left, and the hash of its regex; until a later pass of that sweep leaves none. */
    uint64_t undecided, undecided_pattern;
    atomic_bool looked_up; /* some change has waited for a lookup */
    uint64_t sweeps;       /* passes, once for each pattern */
    struct audit_counts audits, last_audit;
};

struct rule {
    const struct rule_settings *settings;
    size_t index;
    char *name;
    GPtrArray *tables; /* struct table_pattern */
    GRegex *regex, *folded_regex;
    struct scope scope;
    uint64_t group_slots;    /* those that table_regex fills */
    uint64_t included_slots; /* those that are columns of included tables */
    uint64_t action_slots;
    GArray *includes;         /* struct include */
    GArray *conditions;       /* struct condition */
    GArray *actions;          /* struct action */
    GPtrArray *sweep_globs;   /* struct template */
    GArray *targets;          /* int */
    size_t first_rule_target; /* it has one for each target */
    struct rule_counters *counters;
};
