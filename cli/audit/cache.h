/* Reads keys and values from Redis. Blocking: it runs the target's loop until the answers have come. */
#pragma once

#include "base/cancel.h"
#include "cli/audit/entry.h"
#include "invalidator/target/redis/router.h"

struct key_scan *key_scan_new(struct redis_target *target);
void key_scan_free(struct key_scan *scan);
/* Appends a struct entry for each key on the next page of the next primary. */
bool key_scan_next(struct key_scan *scan, GPtrArray *entries, GError **error);
/* From 0 to 1, which it reaches only at the end. */
double key_scan_progress(const struct key_scan *scan);

/* Reads their values, and then pauses so that this takes a quarter of Redis's time at most. */
bool entries_read(struct redis_target *target, const GPtrArray *entries, struct cancel *cancel, GError **error);
