#pragma once

#include "cdc/stream/reader.h"

/*
 * A stream that starts from the present does not know which XA transactions are prepared. This reads the file that
 * `at` is in and the one before it, and returns a position that lists those that are open at `at`.
 */
struct position *xa_search(const struct log_range *of, const struct position *at, GError **error);
