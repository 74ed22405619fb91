#include "invalidator/sidecar/read_lag.h"

void read_lag_update(struct read_lag *lag, const struct position *read, const struct log_report *log)
{
    bool reached = position_covers(read, lag->ahead);
    if (reached)
        lag->caught_up_ms = lag->ahead_ms;
    /* After a failover or a reset, the stream may never reach the old end. */
    if (reached || (log->head && !position_covers(log->head, lag->ahead)))
        position_assign(&lag->ahead, NULL);
    if (position_covers(read, log->head)) {
        lag->caught_up_ms = log->head_ms;
    } else if (log->head && !lag->ahead) {
        lag->ahead = position_ref(log->head);
        lag->ahead_ms = log->head_ms;
    }
}

int64_t read_lag_commit_us(const struct read_lag *lag, int64_t commit_us, struct clock clock)
{
    if (!commit_us || !lag->caught_up_ms)
        return commit_us;
    int64_t earliest_us = clock_wall_us(clock) - clock_now_us(clock) + lag->caught_up_ms * 1000;
    return MAX(commit_us, earliest_us);
}

int64_t read_lag_since_ms(const struct read_lag *lag, const struct stream_state *stream, struct clock clock)
{
    if (!lag->ahead || position_covers(stream->seen, lag->ahead))
        return 0;
    int64_t commit_us = read_lag_commit_us(lag, stream->transaction.commit_us, clock);
    if (commit_us)
        return MIN(clock_ms_of_wall(clock, commit_us), lag->ahead_ms);
    return lag->caught_up_ms ? lag->caught_up_ms : lag->ahead_ms;
}
