#pragma once

#include "config/server_settings.h"

/* Fills in a target's address, DB, login and TLS mode from its url. New strings go to `blocks`. */
bool redis_url_read(struct target_settings *target, const struct node *map, GPtrArray *blocks, GError **error);
