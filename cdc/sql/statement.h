#pragma once

/* What a logged statement may do, and to which tables. It recognises verbs and names; it is no parser. No I/O. */

#include "cdc/sql/declared.h"
#include "cdc/sql/effect.h"

/* A table, routine or database that a statement names. */
struct mention {
    char *db, *name;  /* name is NULL for a whole database */
    unsigned effects; /* enum effect */
};

/* A table that gets the columns of another, by RENAME or LIKE. */
struct column_copy {
    const struct mention *from, *to;
};

enum { MAX_MENTIONS = 100000 };

struct statement {
    GHashTable *mentions;          /* a set of struct mention */
    GPtrArray *modified;           /* the names of the columns that EFFECT_MODIFY is about */
    const struct mention *subject; /* the table that it creates or alters, or NULL */
    GPtrArray *declared;           /* struct declared_column: those that it gives to that table */
    GArray *copies;                /* struct column_copy, in order */
    const char *verb;              /* for logs */
    bool defines_code;             /* it creates, alters or drops a trigger, view or routine */
    bool removes_code;             /* it drops one, or replaces its body */
    bool opaque;                   /* it may write anything */
};

/* `text` is UTF-8; `db` is the default database. */
struct statement *statement_parse(struct bytes text, const char *db, uint64_t sql_mode);
struct statement *statement_new(void);
/* Adds what the body of a trigger or routine writes and calls. Of a view's definition, every table counts as written.
 */
void statement_add_body(struct statement *statement, struct bytes text, const char *db, uint64_t sql_mode, bool view);
void statement_merge(struct statement *statement, const struct statement *other);
void statement_free(struct statement *statement);
typedef struct statement Statement;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Statement, statement_free)
