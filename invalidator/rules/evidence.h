/*
 * What MySQL can be asked about a key that a sweep comes upon. It travels as a comment in the sweep's regex, whose
 * group VALUE_GROUP takes the key's value; so a worker with no MySQL, or of an older release, sweeps as if it were not
 * there.
 */
#pragma once

#include "invalidator/rules/rule_binding.h"

struct evidence {
    char *db, *table, *column, *type;
    char *charset; /* NULL if it has none */
    char *index;   /* that finds rows by the column; or NULL */
    /* After a cascade: a key is spared if it still has its row, and in that row `unlinked`, if given, is not NULL.
     * Otherwise the question is whether a near miss is one of the rule's keys. */
    bool spares;
    char *unlinked;
};

/* The slot that MySQL can be asked about, or -1; and as JSON, what to ask.  */
int evidence_find(const struct rule_binding *binding, const struct template *template, const struct image *image,
                  char **json);
void evidence_add(const char *json, struct shape *shape);
/* NULL if the regex has none. */
struct evidence *evidence_parse(struct bytes regex);
struct evidence *evidence_copy(const struct evidence *evidence);
void evidence_free(void *evidence);

/* What a value with a colon in it looks like, as one bit; 0 if it has none. */
enum { LOOKS_URL = 1, LOOKS_IPV6 = 2, LOOKS_TIMESTAMP = 4, LOOKS_UNMISTAKABLE = 7 };
unsigned value_looks(struct bytes value);
