#pragma once

/* MySQL's compressed transactions, one inner event at a time, so that memory does not grow with them. No I/O. */

#include "cdc/binlog/event.h"

struct payload;

struct payload *payload_new(void);
void payload_free(struct payload *payload);
void payload_open(struct payload *payload, struct bytes body);
/* The event lasts until the next call. False at the end, which payload_is_whole tells from a failure. */
bool payload_next(struct payload *payload, struct binlog_event *event);
bool payload_is_whole(const struct payload *payload);
