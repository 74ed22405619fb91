/*
 * XA transactions. Their rows are logged at XA PREPARE, but no one sees them until XA COMMIT, which may come much
 * later. So the rows are applied a second time then: from memory if they are few, else by reading the log again.
 */
#pragma once

#include "cdc/stream/reader.h"

typedef bool event_handler(void *data, const struct binlog_event *event, GError **error);

/* `apply` is given the events again. All that it is given must outlast it. */
struct xa *xa_new(const struct log_range *range, const struct progress *progress, struct reader *reader,
                  event_handler *apply, void *data);
void xa_free(struct xa *xa);

void xa_begin(struct xa *xa);
/* Every event between xa_begin and xa_end_transaction that carries data. */
void xa_keep(struct xa *xa, const struct binlog_event *event);
bool xa_is_keeping(const struct xa *xa);
/* `matters` says whether any of its rows were of concern. */
void xa_prepare(struct xa *xa, const struct binlog_event *event, bool matters);
void xa_end_transaction(struct xa *xa);
/* XA COMMIT or XA ROLLBACK. *lost is set if the rows of a commit cannot be found. */
bool xa_finish(struct xa *xa, const struct query *query, bool *lost, GError **error);
