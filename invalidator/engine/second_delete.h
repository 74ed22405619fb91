/*
 * Keeps batches until each server has shown their changes for the second_delete delay. Sweeps wait here too. When
 * memory runs out, the oldest batch is dropped and its range is owed instead.
 */
#pragma once

#include "invalidator/engine/target_batch.h"
#include "invalidator/source/visibility.h"

struct second_delete_calls {
    bool (*has_room)(void *data, int64_t late_ms);
    /* `servers` has a bit for each that the batch has fallen due on, and `due_ms` is when the last did. */
    void (*due)(void *data, struct target_batch *batch, uint64_t servers, int64_t due_ms);
};

/* With no visibility, everything is due from the start. */
struct second_deletes *second_deletes_new(struct clock clock, struct visibility *visibility, size_t max_bytes,
                                          const struct second_delete_calls *calls, void *data);
void second_deletes_free(struct second_deletes *queue);

/* Returns the servers on which the batch is due already, with the time; it waits for the others. */
uint64_t second_deletes_add(struct second_deletes *queue, struct target_batch *batch, int64_t *due_ms);
/* No one reads the batch's lists for now, so they may be compressed to make room. */
void second_deletes_compress(struct second_deletes *queue, struct target_batch *batch);
/* A server shows something new. */
void second_deletes_check(struct second_deletes *queue);
void second_deletes_drop_all(struct second_deletes *queue);
/* Visits the sweeps that wait here for their first pass. */
/* Whether some OP_SWEEP is still to fall due. */
bool second_deletes_have_sweeps(const struct second_deletes *queue);
void second_deletes_visit(const struct second_deletes *queue, unfinished_visitor *visit, void *data);
/* Keys and other ops that wait. */
size_t second_deletes_count(const struct second_deletes *queue);
