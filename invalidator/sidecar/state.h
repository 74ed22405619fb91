#pragma once

/* The state folder: its lock, this instance's id, and the checkpoint and schema, which a thread writes. */

#include "base/error.h"
#include "cdc/schema/catalog.h"

struct state;

/* Makes the folder if need be, and fails if another process has it. */
struct state *state_open(const char *path, GError **error);
/* Waits for the last save. */
void state_close(struct state *state);
const char *state_id(const struct state *state);

/* *position is NULL if there is no checkpoint. Errors are those of checkpoint_parse. */
bool state_read_checkpoint(const struct state *state, struct position **position, json_t **targets, GError **error);
/* Needs no lock. NULL if there is none that can be read. */
struct catalog *state_read_catalog(const char *path);

/* With no checkpoint beside it, this tells a standby from a first start. */
bool state_has_catalog(const struct state *state);

/* The checkpoint goes first if it owes the sweep for a definition that no DDL in the log explains. */
enum save_order { SCHEMA_FIRST, CHECKPOINT_FIRST };
/* Takes the text, and returns at once. The catalog must be no older than the checkpoint. A standby has no checkpoint.
 */
void state_save(struct state *state, char *checkpoint, const struct catalog *catalog, enum save_order order);
/* Whether any save has reached the disk, and whether the last one failed. */
bool state_is_saved(struct state *state);
bool state_is_failing(struct state *state);
