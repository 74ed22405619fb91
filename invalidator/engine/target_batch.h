/* The part of a batch that goes to one target with one second_delete. Its range is pending until the last reference
 * goes. */
#pragma once

#include "invalidator/engine/ledger.h"
#include "invalidator/engine/origin.h"
#include "invalidator/ops/batch.h"

#include <zstd.h>

struct target_batch {
    unsigned references;
    struct pending_range *range;
    enum origin origin;
    int64_t delay_ms; /* or OFF */
    int64_t commit_us;
    GPtrArray *lists; /* struct op_list */
    size_t bytes, count;
    bool has_sweeps, has_others;
    unsigned sending; /* deliveries to the target that are under way, and so read its lists */

    /* For second_delete.c. */
    unsigned queued;
    uint64_t serial;
    struct due *open_due;
};

/* Steals the batch's lists, and returns them as struct target_batch, each with one reference. */
GPtrArray *target_batches_split(struct batch *batch, struct ledger *ledger, enum origin origin);

/* Compresses its large lists, or undoes that, and brings `bytes` up to date. */
void target_batch_compress(struct target_batch *batch, ZSTD_CCtx *context);
void target_batch_decompress(struct target_batch *batch);

static inline struct target_batch *target_batch_ref(struct target_batch *batch)
{
    batch->references++;
    return batch;
}

void target_batch_unref(void *batch);
