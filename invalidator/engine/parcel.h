#pragma once

/* The part of a batch that goes to one target with one delay. It holds its range until the last reference goes. */

#include "invalidator/batch.h"
#include "invalidator/engine/ledger.h"

#include <zstd.h>

enum origin {
    ORIGIN_LIVE,
    ORIGIN_REPAIR, /* done before, or meant to be, and lost: nothing that was done earlier counts for it */
    ORIGIN_LATE,   /* read again for its second delete */
};

struct parcel {
    unsigned references;
    struct hold *hold;
    enum origin origin;
    int64_t delay_ms; /* or OFF */
    int64_t commit_us;
    GPtrArray *piles;
    size_t bytes, count;
    bool has_sweeps, has_others;
    unsigned trips; /* to Redis, under way; they read its piles */

    /* For dues.c. */
    unsigned queued;
    uint64_t serial;
    struct due *open_due;
};

/* Compresses its large piles, or undoes that, and brings `bytes` up to date. */
void parcel_pack(struct parcel *parcel, ZSTD_CCtx *packer);
void parcel_unpack(struct parcel *parcel);

static inline struct parcel *parcel_ref(struct parcel *parcel)
{
    parcel->references++;
    return parcel;
}

static inline void parcel_unref(struct parcel *parcel)
{
    if (--parcel->references)
        return;
    g_ptr_array_unref(parcel->piles);
    hold_release(parcel->hold);
    g_free(parcel);
}
