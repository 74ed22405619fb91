/*
 * The loop's side of a stream. Its thread fills one batch, and the loop takes that batch whenever it is free to. So a
 * lone change leaves at once, and a busy stream leaves in large batches.
 */
#pragma once

#include "invalidator/source/source.h"

struct event_base;

struct change_stream *stream_start(struct event_base *loop, const struct stream_options *options,
                                   const struct stream_calls *calls, void *data);
