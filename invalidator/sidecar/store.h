/* Where an instance keeps its checkpoint and its schema. state.c is the real one, a folder. */
#pragma once

#include <stdatomic.h>

#include "base/error.h"
#include "cdc/schema/catalog.h"

struct checkpoint {
    struct position *position; /* NULL: there is none, as on a standby */
    json_t *targets;           /* from engine_save */
};

static inline void checkpoint_clear(struct checkpoint *checkpoint)
{
    position_assign(&checkpoint->position, NULL);
    json_decref(g_steal_pointer(&checkpoint->targets));
}

/* The checkpoint goes first if it owes the sweep for a definition that no DDL in the log explains. */
enum save_order { SCHEMA_FIRST, CHECKPOINT_FIRST };

struct store {
    const char *id; /* of this instance */
    /* ERROR_DAMAGED, or ERROR_FAILED if it cannot be read or is of a later release. */
    bool (*read_checkpoint)(struct store *store, struct checkpoint *checkpoint, GError **error);
    /* NULL if there is none that can be read. */
    struct catalog *(*read_catalog)(struct store *store);
    /* With no checkpoint beside it, a catalog tells a former standby from a first start. */
    bool (*has_catalog)(struct store *store);
    /* Takes the checkpoint, and returns at once. The catalog must be no older than the checkpoint. */
    void (*save)(struct store *store, struct checkpoint checkpoint, const struct catalog *catalog,
                 enum save_order order);
    /* Whether any checkpoint has reached the disk, and whether the last save failed. */
    atomic_bool saved, failing;
};
