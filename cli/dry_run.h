#pragma once

/* `run --dry-run`: follows the log from now, with neither Redis nor the state folder. */

#include "invalidator/rules/ruleset.h"

#include <event2/event.h>

bool dry_run_follow(struct event_base *loop, const struct ruleset *rules, GError **error);
