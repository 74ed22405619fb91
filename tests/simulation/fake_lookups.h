/* A stream's lookups: the real resolver and history, over simulated snapshots and queries. */
#pragma once

#include "invalidator/lookup/resolver.h"
#include "tests/simulation/world.h"

struct fake_lookups {
    struct world *world;
    struct history history;
    struct forms *forms; /* NULL until the first lookup */
    bool live;           /* only such a stream keeps snapshots */
    unsigned start;      /* of the stream */
    unsigned place;      /* before the transaction in hand */
};

/* Adds d.parts and d.owners, with their keys and indexes. */
void catalog_add_parts(struct catalog *catalog);
/* Fills in which parts a transaction on them or their owners changes, and what it leaves. */
void parts_change(const struct database *database, struct transaction *transaction);

/* Whether the server shows all that came before the stream, which its history therefore lacks. */
bool fake_lookups_are_ready(const struct fake_lookups *lookups);
/* For the transaction after this place. */
void fake_lookups_resolve(struct fake_lookups *lookups, struct planner *planner, const struct catalog *catalog,
                          unsigned place);
void fake_lookups_clear(struct fake_lookups *lookups);
