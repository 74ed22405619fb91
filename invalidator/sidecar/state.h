/* The state folder: its lock, this instance's id, and the checkpoint and schema, which a thread writes. */
#pragma once

#include "invalidator/sidecar/store.h"

/* Makes the folder if need be, and fails if another process has it. */
struct store *state_open(const char *path, GError **error);
/* Waits for the last save. */
void state_close(struct store *store);

/* Needs no lock. NULL if there is none that can be read. */
struct catalog *state_read_catalog(const char *path);
