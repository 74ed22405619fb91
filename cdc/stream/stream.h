#pragma once

/* Reads a range of the log and tells a sink of every change in it. Blocking. */

#include "cdc/stream/reader.h"
#include "cdc/stream/sink.h"

/* `catalog` must hold at progress->done. Returns true at the end of the range. After an error it can be run again. */
bool stream_run(const struct log_range *range, struct progress *progress, const struct catalog *catalog,
                const struct change_sink *sink, GError **error);
