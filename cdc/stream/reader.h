#pragma once

/* Events in order, from a server or from files: verified, grouped into transactions, with the position kept. */

#include "cdc/source/server.h"
#include "cdc/stream/progress.h"

struct log_range {
    const struct mysql_settings *settings;
    struct server *server;        /* may be NULL with files */
    char *const *files;           /* read these instead of the server's log */
    const struct position *until; /* end once this is covered; NULL: never */
    const struct position *limit; /* end before the first transaction that this does not show */
    int64_t since_s;              /* pass over the transactions before the first at or after this time */
    int64_t until_s;              /* end before the first transaction after this time; 0: never */
};

enum read_result { READ_EVENT, READ_END, READ_FAILED };

struct reader;

/* ERROR_GAP if the log cannot be continued from progress->done. */
struct reader *reader_open(const struct log_range *range, struct progress *progress, GError **error);
void reader_close(struct reader *reader);
/* The event lasts until the next call. */
enum read_result reader_next(struct reader *reader, struct binlog_event *event, GError **error);
/* Call it once the event has been dealt with. True if that ended a transaction, or stood between two. */
bool reader_settle(struct reader *reader);
/* Takes `id`. The position will list that XA transaction, or no longer list it, from the end of the current one. */
void reader_note_xa(struct reader *reader, char *id, bool open, bool matters);
bool reader_is_mariadb(const struct reader *reader);
