/* The keys that the rules speak for: from a key back to its template and its table, and from a row to its keys. No I/O.
 */
#pragma once

#include "cli/audit/entry.h"
#include "cli/audit/key_shape.h"
#include "cli/audit/tables.h"
#include "invalidator/rules/render.h"

/* One key template of a rule, in one target. */
struct claim {
    const struct rule *rule;
    const struct action *action;
    const struct template *template;
    const struct keyspace *keyspace;
    struct key_shape *shape;
    GHashTable *tables; /* GPtrArray of struct table, by the parts of their names that are in the key */
};

/* Those of these targets, the most specific first. */
GPtrArray *claims_new(const struct ruleset *rules, const struct catalog *catalog, uint64_t targets);
/* The tables that could have made this key, or NULL. */
const GPtrArray *claim_match(const struct claim *claim, const struct entry *entry);

static inline bool claim_deletes(const struct claim *claim)
{
    return claim->action->kind == ACTION_DELETE || claim->action->kind == ACTION_DELETE_MATCHING;
}

/* A row as its rule would see it. */
struct claimed_row {
    struct image image;
    struct slot slots[MAX_SLOTS];
    struct column columns[MAX_SLOTS];
    struct cell cells[MAX_SLOTS];
    guint count;
};

/* `row` may be NULL. It borrows from the row, which is of `include` unless that is NULL. */
void claimed_row_init(struct claimed_row *claimed, const struct rule *rule, const struct include *include,
                      const struct table *table, const struct audit_table *columns, const struct bytes *row);
void claimed_row_clear(struct claimed_row *claimed);

enum removal { REMOVES_NOTHING /* for its `when` */, REMOVES_OTHER_KEYS, REMOVES_OTHER_CASE, REMOVES_KEY };
/* Whether a change to a row of the rule's own table would remove the entry. */
enum removal claim_removal(const struct claim *claim, const struct table *table, const struct audit_table *columns,
                           const struct bytes *row, const struct entry *entry);
