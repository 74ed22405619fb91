#pragma once

/* Tells what many sweeps want done to one key, in about the time that one would take. No I/O. */

#include "invalidator/ops/sweep.h"
#include "invalidator/rules/evidence.h"
#include "invalidator/rules/keyspace.h"

struct pattern {
    struct sweep sweep;
    struct key_regex *strict, *loose; /* compiled on first use */
    struct evidence *evidence;        /* or NULL */
    uint64_t matched, near_misses;    /* the latter: those that may or may not be the rule's */
    enum { PATTERN_ACTIVE, PATTERN_DEFERRED, PATTERN_FINISHED } state;
};

enum key_verdict { KEY_UNDECIDED, KEY_TAKEN, KEY_LEFT };

/* A key that is taken or left by what MySQL says of its value. */
struct key_question {
    guint pattern;
    struct evidence *evidence;
    GString *key, *value;
    bool near_miss;
    enum key_verdict verdict;
};

/* An array of them, which owns their parts. */
GArray *key_questions_new(void);

struct sweep_matcher {
    GArray *patterns; /* struct pattern, of the sweeps that have a glob */
    GString *glob;    /* takes at least every name that a pattern takes */
    GString *final;   /* the ops of the sweeps that have none */
    /* Unless it is 0, a pattern that has taken this many keys is deferred. A key needs an active pattern to be taken.
     */
    uint64_t allowance;
    guint deferred;
    bool has_tags;     /* so it also needs the lists of removed members, whose keys have a set's key inside */
    GArray *questions; /* if the caller sets it, keys that need evidence go here */

    GString *ops, *scratch;
    GHashTable *by_literal;
    GArray *probes;
    GPtrArray *hits;
    GError *error; /* why it could not tell whether some key is taken */
};

/* It copies the sweeps. */
struct sweep_matcher *sweep_matcher_new(struct bytes sweeps);
void sweep_matcher_free(struct sweep_matcher *matcher);
/* Appends the key's ops to `out`, and returns whether it is taken. `open` is as for op_add_delete. */
bool sweep_matcher_apply(struct sweep_matcher *matcher, const struct keyspace *keyspace, struct bytes key, GString *out,
                         size_t *open);
/* Appends the deletes that the answers call for, and returns how many. */
size_t sweep_matcher_conclude(struct sweep_matcher *matcher, const GArray *questions, GString *out);
/* The active patterns are finished, and the deferred ones are active again, with no allowance. */
void sweep_matcher_take_up_deferred(struct sweep_matcher *matcher);
/* Logs the near misses that could not be decided. */
void sweep_matcher_report(const struct sweep_matcher *matcher);
/* Whether it has a column of unknown type. */
bool pattern_is_untyped(const struct pattern *pattern);
/* The glob of a pattern as a rule's `sweep:` would spell it. */
char *pattern_text(const struct pattern *pattern);
