/* The real struct key_judge: a thread that is there, with one connection, only while there is something to ask. */
#pragma once

#include "invalidator/target/target.h"

#include <event2/event.h>

struct key_judge *judge_new(struct event_base *loop, const struct ruleset *rules);
/* The scans that wait for it must have been cancelled, and their targets must still be there. */
void judge_free(struct key_judge *judge);
/* Samples the text columns of these rules' keys, since after a TRUNCATE their values can no longer be seen. */
void judge_sample(struct key_judge *judge, const struct ruleset *rules, const struct catalog *catalog);
