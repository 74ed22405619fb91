/* The lists of a batch that go together to one target. Its range is pending until the last reference goes. */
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
    int64_t commit_us, since_ms;
    int64_t sweep_since_ms; /* the latter, while its sweeps wait for the change to be visible; else 0 */
    GPtrArray *lists;       /* struct op_list */
    size_t bytes, count;
    bool has_sweeps, has_others;
    bool has_whole_sweeps; /* OP_SWEEP, and not only OP_MATCHING */
    unsigned sending;      /* deliveries to the target that are under way, and so read its lists */

    /* For second_delete.c. */
    unsigned queued;
    uint64_t serial;
    struct due *open_due;
};

/* Steals the batch's lists, and returns them as struct target_batch, each with one reference. */
GPtrArray *target_batches_split(struct batch *batch, struct ledger *ledger, enum origin origin);

/* Visits its lists of sweeps, or its other lists. */
void target_batch_visit(const struct target_batch *batch, bool sweeps, const char *reason, unfinished_visitor *visit,
                        void *data);

/* Compresses its large lists, or undoes that, and brings `bytes` up to date. */
void target_batch_compress(struct target_batch *batch, ZSTD_CCtx *context);
void target_batch_decompress(struct target_batch *batch);

static inline struct target_batch *target_batch_ref(struct target_batch *batch)
{
    batch->references++;
    return batch;
}

void target_batch_unref(void *batch);
