/* The simulated database, behind the source interface. Its streams run the real rules. */
#pragma once

#include "tests/simulation/world.h"

void database_init(struct database *database);
void database_clear(struct database *database);

/* Each server shows it after its own delay, but never before an earlier transaction. */
void database_commit(struct world *world, struct transaction transaction, const int64_t delays_ms[SIM_SERVERS]);
/* How much of the log the server showed at that time. */
unsigned database_visible(const struct database *database, unsigned server, int64_t ms);

static inline unsigned place_of(const struct position *position)
{
    return (unsigned)position->offset;
}

/* Free it with g_free. */
struct source *fake_source_new(struct instance *instance);
