/*
 * How the values of text columns look where they hold a colon, as queries and the binlog have shown them. It only
 * grows. Reference-counted; any thread may use it.
 */
#pragma once

#include "base/text.h"

#include <stdatomic.h>

struct samples *samples_new(void);
struct samples *samples_ref(struct samples *samples);
void samples_unref(struct samples *samples);
/* The bits of value_looks for one column, which last as long as the samples. */
atomic_uint *samples_of(struct samples *samples, const char *column);

enum { LOOKS_URL = 1, LOOKS_IPV6 = 2, LOOKS_TIMESTAMP = 4, LOOKS_UNMISTAKABLE = 7 };
enum { LOOKS_QUERIED = 1 << 30 }; /* a query has returned values of the column */
/* What a value with a colon in it looks like, as one bit; 0 if it has none. */
unsigned value_looks(struct bytes value);
