#pragma once

/*
 * What a table keeps of the definitions that it has replaced. A sweep can rest on the old definition: its keys have the
 * old column types, or only a comparison showed DDL that was not logged. When that part of the log is read again, after
 * a crash or a rollback of Redis, the catalog has only the new definition, and the revisions bring the sweep back.
 */

#include "cdc/schema/table.h"

struct revision {
    struct position *until; /* it concerns the transactions that this covers */
    GArray *columns;        /* struct column_spec: what the table had, former columns included */
    bool unlogged;          /* no DDL in the log explains it, so each of those transactions on the table must sweep */
};

/* These four are for the one owner of `table`. */
void table_add_revision(struct table *table, const struct revision *revision);
void table_inherit_revisions(struct table *table, const struct table *older);
/* Notes that `older` was replaced at this place in the log. */
void table_revise(struct table *table, const struct table *older, const struct position *here, bool unlogged);
/* For a definition that was read anew. Any transaction before it may be read, and may need any of the earlier types. */
void table_renew_revisions(struct table *table, const struct table *older);

/* Whether DDL that was not logged came to light in this transaction or after it. */
bool table_hides_ddl(const struct table *table, const struct position *here);
/* Copies of the table with the columns of each revision that concerns this transaction; with no `here`, of all. */
GPtrArray *table_earlier_forms(const struct table *table, const struct position *here);
