/* Compares the cache with the database, while nothing writes to either. It knows nothing of unstale. */
#pragma once

#include "tests/torture/world.h"

struct verdict {
    gint64 checked;      /* cached values */
    gint64 stale;        /* of those */
    gint64 foreign_lost; /* keys that no rule could produce */
    gint64 unchanged; /* keys cached at the last warm-up whose rows are the same now, in tables that need no sweeps */
    gint64 survived;  /* of those */
    const char *examples;
};

struct oracle;

/* Also stores the foreign keys. */
struct oracle *oracle_new(struct world *world);
struct verdict oracle_check(struct oracle *oracle);
/* Caches every row as the last check saw it, so that any later change that is missed leaves a stale key. */
void oracle_warm(struct oracle *oracle);
/* The keys outside the rules, which oracle_new stores. Store them again after a flush. */
void foreign_keys_store(struct caches *caches);
