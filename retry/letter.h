#pragma once

/* One consumed message, tried until Redis has done all of it or Kafka has taken what never can be. */

#include "retry/message.h"
#include "retry/producer.h"

/* What all letters share. It must outlast them, as must the targets' requests. */
struct postroom {
    struct event_base *loop;
    struct ruleset *rules;
    GPtrArray *targets;
    struct producer *producer;
    void (*list)(void *data, struct bytes ops); /* instead of acting, or NULL */
    void *list_data;
    int64_t patience_ms; /* for an ACL to be put right, before what it denies is a dead letter */

    struct scan *scan; /* one at a time, for all the letters that were waiting */
    GPtrArray *scanning, *waiting;
    struct scan_counts scanned;
    uint64_t done, dead, retries, keys;
};

struct letter;

/* `finished` is called once, never before this returns. */
struct letter *letter_open(struct postroom *room, struct bytes key, struct bytes text, void (*finished)(void *data),
                           void *data);
/* At any time; `finished` is not called afterwards. */
void letter_close(struct letter *letter);
