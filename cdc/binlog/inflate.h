#pragma once

/* The compressed forms in a binlog. No I/O. Each fails on what is malformed or would pass MAX_INFLATED_BYTES. */

#include "cdc/binlog/event.h"

enum { MAX_INFLATED_BYTES = 256 << 20 };

/* MariaDB's rows and statements, and its COMPRESSED columns. Both append to `out`. */
bool inflate_event(struct bytes packed, GString *out);
bool inflate_column(struct bytes packed, GString *out);

/* MySQL's compressed transactions, one inner event at a time, so that memory does not grow with the transaction. */
struct payload;
struct payload *payload_new(void);
void payload_free(struct payload *payload);
void payload_open(struct payload *payload, struct bytes body);
/* The event lasts until the next call. False at the end, which payload_is_whole tells from a failure. */
bool payload_next(struct payload *payload, struct binlog_event *event);
bool payload_is_whole(const struct payload *payload);
