/* Puts scanned keys into their families: by the rules' templates, or else by the shapes that they have in common. No
 * I/O. */
#pragma once

#include "cli/audit/family.h"

struct sorter {
    int target;
    const GPtrArray *claims;
    GPtrArray *families; /* it adds to them */
    guint max_pending;   /* further keys of a family are only counted */
    bool rules_only;
    uint64_t ungrouped; /* keys past the limit on families */

    GHashTable *by_tables; /* a claim's family, by that claim's list of tables */
    GHashTable *by_start;  /* GPtrArray of the others, by the letters that their keys start with */
    GPtrArray *rest;       /* struct entry that fit no family yet */
};

void sorter_init(struct sorter *sorter, int target, const GPtrArray *claims, GPtrArray *families);
void sorter_clear(struct sorter *sorter);
/* It takes the entry. */
void sorter_add(struct sorter *sorter, struct entry *entry);
/* Makes families of the keys that have none yet. */
void sorter_finish(struct sorter *sorter);
