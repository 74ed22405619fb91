#pragma once

/* Repays the ledger's debts, by reading their ranges again beside the live stream, or by a sweep where that fails. */

#include "invalidator/engine/engine.h"

struct repair *repair_new(struct engine *engine);
void repair_free(struct repair *repair);
void repair_wake(struct repair *repair);
/* Stops the re-reads under way, and owes nothing for them. */
void repair_cancel(struct repair *repair);
/* Brings the engine's `owing_since_ms` and `refused` up to date. */
void repair_take_stock(const struct repair *repair);
unsigned repair_count(const struct repair *repair);
