/*
 * What MySQL can be asked about a key that a sweep comes upon. It travels as a comment in the sweep's regex, whose
 * group VALUE_GROUP takes the key's value; so a worker with no MySQL, or of an older release, sweeps as if it were not
 * there.
 */
#pragma once

#include "cdc/binlog/rows.h"
#include "invalidator/rules/rule_binding.h"

struct evidence {
    char *db, *table; /* both NULL if no one table can be asked */
    char *column, *type;
    char *charset; /* NULL if it has none */
    char *index;   /* that finds rows by the column; or NULL */
    /* After a cascade: a key is spared if it still has its row, and in that row `unlinked`, if given, is not NULL.
     * Otherwise the question is whether a near miss is one of the rule's keys. */
    bool spares;
    char *unlinked;
    char *sample; /* the name of the column among the samples */
};

/* The slot that MySQL can be asked about, or -1; and as JSON, what to ask.  */
int evidence_find(const struct rule_binding *binding, const struct template *template, const struct image *image,
                  char **json);
void evidence_add(const char *json, struct shape *shape);
/* NULL if the regex has none. */
struct evidence *evidence_parse(struct bytes regex);
struct evidence *evidence_copy(const struct evidence *evidence);
void evidence_free(void *evidence);

struct sampled_column {
    int index; /* in the logged row */
    atomic_uint *looks;
};

/* The struct sampled_column of a table's bindings: the text columns that are in keys. */
GArray *evidence_columns(struct samples *samples, const GArray *bindings);
/* Adds a logged row's values to the samples. */
void evidence_note(const GArray *columns, const struct rows *row, GString *scratch);
