#pragma once

/* Asks every Sentinel, all the time, where the primary is. */

#include "invalidator/target/redis/link.h"

struct sentinels;

/* `found` is called with each answer that is at least as new as any so far. `options` gives the loop and TLS. */
struct sentinels *sentinels_new(const struct link_options *options, const struct sentinel_settings *settings,
                                void (*found)(void *data, const struct address *primary), void *data);
void sentinels_free(struct sentinels *sentinels);
/* Why none of them has named a primary, or NULL. */
const char *sentinels_problem(const struct sentinels *sentinels);
