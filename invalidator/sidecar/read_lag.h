/*
 * How old the oldest change is that the stream has not read. Commit times alone will not do: they come from another
 * clock, in whole seconds on some servers, and a session can set them. So they are kept within what the monitor saw.
 */
#pragma once

#include "base/clock.h"
#include "invalidator/source/source.h"

struct read_lag {
    int64_t caught_up_ms;   /* all that was committed by then has been read; 0 if not known */
    struct position *ahead; /* an end of the log that the stream has not reached, or NULL */
    int64_t ahead_ms;       /* when that was the end */
};

void read_lag_update(struct read_lag *lag, const struct position *read, const struct log_report *log);
/* When that change was committed, or 0 if none is known of. */
int64_t read_lag_since_ms(const struct read_lag *lag, const struct stream_state *stream, struct clock clock);
/* Corrects the commit time of a change that has only just been read. */
int64_t read_lag_commit_us(const struct read_lag *lag, int64_t commit_us, struct clock clock);
