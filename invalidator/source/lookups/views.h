/*
 * The connections that lookups read through: one for the present, and up to three that each hold a snapshot.
 *
 * A snapshot is of use for a change that came after the end of the log as read just after it was opened. New ones are
 * opened about once a second, and old ones end as the stream passes the newer. Blocking, for one thread.
 */
#pragma once

#include "cdc/source/visible.h"
#include "invalidator/lookup/finder.h"

enum { MAX_SNAPSHOTS = 3 };

struct snapshot {
    struct connection *connection;
    struct position *shows,
        *head; /* it shows all before the one, and nothing after the other; NULL if it is not open */
    int64_t opened_ms;
    int64_t
        locked_ms; /* since when it has held a table's metadata lock, which on MariaDB only its end gives up; or 0 */
};

struct views {
    const struct ruleset *rules;
    struct cancel *cancel;
    const struct address *address;
    struct server *present;
    bool zone_is_set;
    struct probe_history probes;
    struct position *visible; /* the present shows at least this */
    int64_t looked_ms, failed_ms;
    struct snapshot snapshots[MAX_SNAPSHOTS];
};

/* Closes all connections, and makes later ones to this address, which may be NULL. */
void views_follow(struct views *views, const struct address *address);
/* Brings `visible` up to date. */
bool views_look(struct views *views, GError **error);
/* What every view shows, or NULL. */
const struct position *views_all_show(const struct views *views);

/* Opens and ends snapshots, for a stream whose next change comes after `at`. Returns how soon to call it again. */
int64_t views_keep_snapshots(struct views *views, const struct history *history, const struct position *at);
/* Only ends those that have held a lock for too long. */
void views_release_locks(struct views *views);
void views_end_snapshots(struct views *views);
bool views_have_snapshot(const struct views *views);

/* Reads from the present, or with `before` from a snapshot that shows no later change: ERROR_GAP if there is none. */
bool views_query(struct views *views, const struct history *history, const struct position *before,
                 const struct row_form *form, const char *sql, GString *rows, GError **error);
