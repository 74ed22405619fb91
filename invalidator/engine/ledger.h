#pragma once

/*
 * The account of unsettled work. Whatever is not yet done for a target, be it in flight, waiting for its second
 * delete, or forgotten for lack of room, has a hold here on the range of the log that it came from. The checkpoint
 * and the marks are read off these holds and nothing else. No I/O.
 */

#include "cdc/position.h"
#include "invalidator/rules/ruleset.h"

struct hold {
    GList link;
    struct ledger *ledger;
    unsigned era;
    int target;
    struct position *from, *to; /* with no `from`, the work is a sweep of every rule */
    struct ruleset *rules;
    char *node; /* such a sweep is for this node only */
    /* `from` came from outside, and may be of a log that has since been reset. It must not be compared. */
    bool suspect;
    bool gap; /* such a sweep answers a gap in the log, and obeys sweep_interval */
};

enum { NO_GATE = -1 };

/* A range to be read again. */
struct debt {
    struct hold *hold;
    /* For second deletes: the server that must have shown the changes, and for how long. */
    int gate;
    int64_t delay_ms;
    bool failed; /* Redis did not take it the last time */
};

struct ledger {
    GQueue holds;
    GPtrArray *debts;
    unsigned era;
    void (*owed)(void *data); /* a debt was added */
    void *data;
};

void ledger_init(struct ledger *ledger, void (*owed)(void *data), void *data);
/* Every hold but the debts' must have been released. */
void ledger_clear(struct ledger *ledger);
/* After a gap, which a sweep answers: positions from before it mean nothing any more. */
void ledger_forget(struct ledger *ledger);

struct hold *hold_new(struct ledger *ledger, int target, const struct position *from, const struct position *to,
                      const struct ruleset *rules);
struct hold *hold_copy(const struct hold *hold);
void hold_release(struct hold *hold);
/* Makes *wide cover `other` as well; it starts as a copy if it is NULL. */
void hold_join(struct hold **wide, const struct hold *other);

/* Notes that the hold's range must be read again. The caller keeps its hold. */
void ledger_owe(const struct hold *hold, int gate, int64_t delay_ms, bool failed);
/* Removes a debt, and returns it with its hold. */
struct debt ledger_take(struct ledger *ledger, guint index);
/* Drops the debts that a re-read of this range, to be done in full, repays too. */
void ledger_absorb(const struct hold *hold);

/* The position before which all is settled for a target, or for all if -1. NULL if there is none to name. */
const struct position *ledger_floor(const struct ledger *ledger, int target, const struct position *read);
/* All that some hold, or `read`, has reached. */
struct position *ledger_reach(const struct ledger *ledger, const struct position *read);
/* Whether all of a target's keys are in doubt until a sweep is done. */
bool ledger_owes_sweep(const struct ledger *ledger, int target);
/* A target's holds as a few ranges, and back again as debts. */
json_t *ledger_to_json(struct ledger *ledger, int target);
bool ledger_from_json(struct ledger *ledger, int target, const json_t *ranges, const struct ruleset *rules);
