/* Which instance of an ha_group is active, by a lock in a target. Two at once is harmless, and none is not. */
#pragma once

#include "base/clock.h"
#include "invalidator/target/target.h"

struct election_calls {
    void (*decided)(void *data, bool active); /* with the first answer, and with each change */
    bool (*is_able)(void *data); /* an active instance that is not able stays active, but lets its lock lapse */
};

/* `token` tells this instance from the others. */
struct election *election_new(struct clock clock, struct target *target, const char *group, const char *token,
                              const struct election_calls *calls, void *data);
/* Stops, and gives the lock up if it is ours. Run the loop until it is idle. */
void election_resign(struct election *election);
bool election_is_idle(const struct election *election);
void election_close(struct election *election);
