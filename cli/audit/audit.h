/*
 * Compares a cache with its database: groups the keys into families, finds the rows that each family's entries are made
 * of, and holds those against the rules. It only reads, unless it is asked to remove stale keys. Blocking.
 */
#pragma once

#include "cli/audit/family.h"
#include "invalidator/target/redis/router.h"

struct audit_options {
    const char *tables;   /* only the families of this db.table or glob; or NULL */
    const char *database; /* where rows are looked for if there are no rules yet; NULL for everywhere */
    bool no_rules;        /* the settings' rules are only there to make them valid */
    bool rules_only;      /* leave out the keys that no rule names */
    bool all;             /* every key, not a sample */
    bool skips_staleness;
    bool names_only; /* group the keys, and read no value */
    bool fix;
    int64_t search_ms; /* for trying tables that neither the keys nor the rules name */
    struct cancel *cancel;
    void (*progress)(const char *step, double share); /* may be NULL */
};

struct audit {
    struct audit_options options;
    struct ruleset *rules;
    struct server *server;
    struct database database;
    struct catalog *catalog;
    struct audit_schema *schema;
    GPtrArray *targets;
    GPtrArray *claims; /* an array of struct claim for each Redis */
    int64_t search_until_ms;

    GPtrArray *families; /* the worst first */
    uint64_t scanned, protected_keys, ungrouped;
    bool complete;        /* every key was scanned */
    guint skipped_tables; /* past the limit on those that are searched */
};

bool audit_run(struct audit *audit, struct event_base *loop, const struct ruleset *rules,
               const struct audit_options *options, GError **error);
/* A bit for each target on the same Redis, which may be listed again for keys with another prefix or encoding. */
uint64_t audit_targets_beside(const struct settings *settings, size_t target);
void audit_clear(struct audit *audit);
typedef struct audit Audit;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Audit, audit_clear)
