#pragma once

/* Why a batch is being sent. */
enum origin {
    ORIGIN_LIVE,
    ORIGIN_RECOVERY,      /* its first deletes failed or were undone, so nothing that was done earlier counts for it */
    ORIGIN_SECOND_DELETE, /* it did not fit in memory, and was read again for its second delete */
};
