#pragma once

#include "cdc/binlog/event.h"
#include "cdc/position.h"

/* How far a stream has come. It outlives connections. One thread writes it, holding `lock` if there is one. */
struct progress {
    GMutex *lock;
    struct position *done; /* unshared; copy it to keep it */
    bool inside;           /* a transaction that `done` does not include has begun */
    struct transaction_start transaction;
    const struct position *acted_on; /* or NULL: an earlier stream acted on this much, so a server must have it too */
    uint64_t steps;                  /* grows with each change */
};

/* The position that a server must show for all that was read, the open transaction included, to be visible. */
struct position *progress_seen(const struct progress *progress);
