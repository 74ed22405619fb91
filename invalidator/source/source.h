/*
 * The database. The engine and the sidecar know it only by these calls; mysql_source.c is the real one, which gives
 * each blocking conversation a thread. Handlers are called on the loop, never before the starting call has returned.
 */
#pragma once

#include "cdc/binlog/event.h"
#include "invalidator/ops/batch.h"
#include "invalidator/rules/ruleset.h"
#include "invalidator/rules/selection.h"

/* Anything that has been started. Stopping it frees it, and no handler is called afterwards. */
struct activity {
    void (*stop)(struct activity *activity);
};

/* Accepts NULL, and anything whose first member is a struct activity. */
static inline void activity_stop(void *activity)
{
    if (activity)
        ((struct activity *)activity)->stop(activity);
}

/* A stream: a range of the log, as batches. */

struct stream_options {
    const struct ruleset *rules;
    const struct catalog *catalog; /* it must hold at `from` */
    const struct position *from;
    const struct position *until;    /* end once this has been read; NULL: never */
    const struct position *limit;    /* end before the first transaction that this does not show; or NULL */
    const struct position *acted_on; /* an earlier stream read this far, so the server must have it too; or NULL */
    int64_t since_s, until_s;        /* only the transactions between these times; 0 for no bound */
    char *const *files;              /* read these instead of the server's log; or NULL */
    bool offline;                    /* with files: there is no server to ask */
    struct selection selection;      /* with a key, no batch has two transactions */
    int64_t rate;                    /* keys a second, or OFF */
    bool counting;                   /* into the rules' counters */
    bool patient;                    /* it waits for the server for ever, not for a few tries */
};

/* With a rate, batches are small enough to keep to it. */
static inline size_t stream_batch_ops(const struct stream_options *options)
{
    enum { BATCHES_A_SECOND = 20 };
    return options->rate == OFF ? SIZE_MAX : (size_t)options->rate / BATCHES_A_SECOND;
}

/* Only `ended` may stop the stream. */
struct stream_calls {
    bool (*has_room)(void *data, bool bulk); /* `bulk`: for what a lookup has found, which later changes may pass */
    void (*batch)(void *data, struct batch *batch);   /* it may steal the lists */
    void (*connected)(void *data, const char *label); /* may be NULL; the log has been found to continue */
    void (*ended)(void *data, const GError *error);
};

/* Every change up to here has been given to `batch`. */
struct stream_state {
    struct position *done; /* after the last whole transaction, or before the first that waits for a lookup */
    struct position *seen; /* after all that has been read, even a part of a transaction */
    struct catalog *catalog;
    struct transaction_start transaction; /* the latest */
    bool connected;
    bool preparing;           /* a change that came now would be swept for, as lookups have no snapshot yet */
    int64_t lookup_commit_us; /* of the oldest change that waits for a lookup, or 0 */
    int64_t heard_ms;         /* when the server last sent anything */
};

static inline struct stream_state stream_state_at(const struct stream_options *options, int64_t now_ms)
{
    return (struct stream_state){position_ref(options->from), position_ref(options->from),
                                 catalog_ref(options->catalog), .heard_ms = now_ms};
}

static inline void stream_state_clear(struct stream_state *state)
{
    position_unref(state->done);
    position_unref(state->seen);
    catalog_unref(state->catalog);
}

struct change_stream {
    struct activity activity;
    /* Brings the state up to date, if there is room for a batch. Changes that yield no keys do not do that by
     * themselves. */
    void (*poll)(struct change_stream *stream);
    struct stream_state state;
};

/* A probe: keeps asking one server how much of the log its sessions can see. Server 0 is the source, then come the
 * replicas. */

struct observation {
    const struct position *visible; /* NULL if it shows nothing new */
    int64_t ms;
    const char *server_id; /* NULL if it cannot be reached */
    const char *problem;   /* or NULL */
};
typedef void observation_handler(void *data, const struct observation *observation);

struct probe {
    struct activity activity;
    void (*hurry)(struct probe *probe); /* someone is waiting, so ask often for a while */
    const char *label;
};

/* The preflight that comes before a stream: can the server serve, what is its schema, and where does its log end. */

struct preflight {
    struct position *present;
    struct catalog *catalog; /* read just after that; not shared yet */
    GPtrArray *all_tables;
    int64_t read_ms; /* how long reading the schema took, without connecting */
    bool skips;      /* it was refused because it keeps some changes out of its binlog */
};
/* It must stop the activity, and may use the preflight until it returns. */
typedef void preflight_handler(void *data, struct preflight *preflight, const GError *error);
/* Which errors end a preflight; after the others it tries again. PREFLIGHT_ONCE only reads the schema, and leaves the
 * server's faults to the monitor. */
enum preflight_mode { PREFLIGHT_ONCE, PREFLIGHT_UNTIL_REFUSED, PREFLIGHT_UNTIL_DONE };

/* The monitor: looks every few seconds for what a stream cannot see by itself. */

struct log_report {
    struct position *head; /* NULL if the server did not answer; only `problem` and `skips` are then known */
    int64_t head_ms;       /* when that was its end */
    uint64_t bytes_behind;
    char *oldest_file;
    unsigned older_files;      /* that will be purged before the one with the oldest unsettled change */
    int64_t retention_s;       /* 0: for ever; -1: not known */
    int64_t replication_lag_s; /* of the server behind its own source */
    char *problem;             /* why the server cannot serve, or its log may not be current; or NULL */
    bool skips;                /* it keeps some changes out of its binlog */
};
/* Called after each look. `reconnect` says why the stream should connect again, or is NULL. */
typedef void monitor_handler(void *data, const char *reconnect);

struct monitor {
    struct activity activity;
    /* `read` is NULL while the stream is not connected; `settled` may be NULL. */
    void (*tell)(struct monitor *monitor, const struct position *read, const struct position *settled,
                 const struct catalog *catalog);
    struct log_report report;
};

/* The end of a log that has all that was committed by `since_ms`. `head` is NULL if there is none just now. It must
 * stop the activity. */
typedef void head_handler(void *data, const struct position *head, const GError *error);

struct source;

/* Each keeps what it needs of its arguments. `read` is how far the log has been read, or NULL. */
struct source_calls {
    struct change_stream *(*stream)(struct source *source, const struct stream_options *options,
                                    const struct stream_calls *calls, void *data);
    /* For server 0, `label` is that of the host that the stream reads, or NULL for the first. */
    struct probe *(*probe)(struct source *source, unsigned server, const char *label, observation_handler *handler,
                           void *data);
    struct activity *(*preflight)(struct source *source, const struct ruleset *rules, const struct position *read,
                                  enum preflight_mode mode, preflight_handler *handler, void *data);
    struct monitor *(*monitor)(struct source *source, const struct ruleset *rules, monitor_handler *handler,
                               void *data);
    struct activity *(*head)(struct source *source, const struct ruleset *rules, const struct catalog *catalog,
                             const struct position *read, int64_t since_ms, head_handler *handler, void *data);
};

struct source {
    const struct source_calls *calls;
    unsigned replica_count;
};
