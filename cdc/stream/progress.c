#include "cdc/stream/progress.h"

struct position *progress_seen(const struct progress *progress)
{
    struct position *seen = position_copy(progress->done);
    if (!progress->inside)
        return seen;
    seen->offset++;
    if (seen->gtids && progress->transaction.gtid.number)
        gtid_set_add(seen->gtids, &progress->transaction.gtid);
    return seen;
}
