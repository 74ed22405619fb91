/*
 * The account of unsettled work. Whatever is not yet done for a target, be it in flight, waiting for its second
 * delete, or forgotten for lack of memory, has a pending range here: the part of the log that it came from. The
 * checkpoint and the marks are computed from these ranges and nothing else. No I/O.
 */
#pragma once

#include "cdc/position.h"
#include "invalidator/engine/lag.h"
#include "invalidator/rules/ruleset.h"
#include "invalidator/rules/selection.h"

struct pending_range {
    GList entry; /* in the ledger's list */
    struct ledger *ledger;
    unsigned epoch;
    int target;
    struct position *from, *to; /* with no `from`, the work is a sweep of every rule */
    struct ruleset *rules;
    char *node; /* such a sweep is for this node only */
    bool gap;   /* such a sweep answers a gap in the log, and obeys sweep_interval */
    /* `from` came from a checkpoint or a mark, and may be of a log that has since been reset. It must not be compared.
     */
    bool unverified;
};

enum { NO_SERVER = -1 };

/* Work that is no longer in memory, and is owed: its range must be read again. */
struct reread_range {
    struct pending_range *range;
    /* For second deletes: the server that must have shown the changes, and for how long. NO_SERVER for first deletes.
     */
    int awaited_server;
    int64_t delay_ms;
    bool failed;      /* the target did not take it the last time */
    int64_t since_ms; /* as in struct unfinished */
};

/* Called just before a range becomes owed. It may change it. */
typedef void owed_handler(void *data, struct reread_range *owed);

struct ledger {
    GQueue ranges;
    GPtrArray *owed; /* struct reread_range */
    unsigned epoch;  /* grows with each gap in the log */
    owed_handler *on_owed;
    void *data;
};

void ledger_init(struct ledger *ledger, owed_handler *on_owed, void *data);
/* Every range but the owed ones must have been released. */
void ledger_clear(struct ledger *ledger);
/* After a gap, which a sweep answers: positions from before it mean nothing any more. */
void ledger_forget(struct ledger *ledger);

struct pending_range *pending_range_new(struct ledger *ledger, int target, const struct position *from,
                                        const struct position *to, const struct ruleset *rules);
struct pending_range *pending_range_copy(const struct pending_range *range);
void pending_range_release(struct pending_range *range);
typedef struct pending_range PendingRange;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PendingRange, pending_range_release)
/* Makes *wide cover `other` as well; it starts as a copy if it is NULL. */
void pending_range_join(struct pending_range **wide, const struct pending_range *other);

/* Notes that this range must be read again. The caller keeps its own. */
void ledger_owe(struct reread_range owed);

static inline void ledger_owe_first_deletes(struct pending_range *range)
{
    ledger_owe((struct reread_range){range, .awaited_server = NO_SERVER});
}
/* Removes an owed range, and returns it. */
struct reread_range ledger_take(struct ledger *ledger, guint index);
/* Drops the owed ranges that lie within this one, which is being read again in full. */
void ledger_absorb(struct reread_range *wide);

/* The position before which all is settled for a target, or for ALL_TARGETS. NULL if there is none to name. */
const struct position *ledger_settled(const struct ledger *ledger, int target, const struct position *read);
/* A position that covers the end of every range, and `read`. */
struct position *ledger_end(const struct ledger *ledger, const struct position *read);
/* Whether all of a target's keys are in doubt until a sweep is done. */
bool ledger_owes_sweep(const struct ledger *ledger, int target);

/* A target's ranges, joined into a few; and back again, as owed. */
json_t *ledger_to_json(struct ledger *ledger, int target);
bool ledger_from_json(struct ledger *ledger, int target, const json_t *ranges, const struct ruleset *rules);
