/* What a reload may change, and what it says about that. No I/O but the log. */
#pragma once

#include "invalidator/rules/ruleset.h"

/* The first setting that differs and needs a restart, or NULL. */
const char *reload_find_obstacle(const struct settings *old, const struct settings *new);
/* Logs the reload, and for each new or changed rule the command that removes its stale keys. */
void reload_announce(const struct ruleset *old, const struct ruleset *new);
