#pragma once

/* Tells what many sweeps want done to one key, in about the time that one would take. No I/O. */

#include "invalidator/ops/sweep.h"
#include "invalidator/rules/keyspace.h"

struct pattern {
    struct sweep sweep;
    struct key_regex *strict, *loose; /* compiled on first use */
    uint64_t matched, near_misses;
    enum { PATTERN_ACTIVE, PATTERN_DEFERRED, PATTERN_FINISHED } state;
};

struct sweep_matcher {
    GArray *patterns; /* struct pattern, of the sweeps that have a glob */
    GString *glob;    /* takes at least every name that a pattern takes */
    GString *final;   /* the ops of the sweeps that have none */
    /* Unless it is 0, a pattern that has taken this many keys is deferred. A key needs an active pattern to be taken.
     */
    uint64_t allowance;
    guint deferred;

    GString *ops, *scratch;
    GHashTable *by_literal;
    GArray *probes;
    GPtrArray *hits;
    GError *error; /* why it could not tell whether some key is taken */
};

/* It copies the sweeps. */
struct sweep_matcher *sweep_matcher_new(struct bytes sweeps);
void sweep_matcher_free(struct sweep_matcher *matcher);
/* Appends the key's ops to `out`, and returns whether there were any. `open` is as for op_add_delete. */
bool sweep_matcher_apply(struct sweep_matcher *matcher, const struct keyspace *keyspace, struct bytes key, GString *out,
                         size_t *open);
/* The active patterns are finished, and the deferred ones are active again, with no allowance. */
void sweep_matcher_take_up_deferred(struct sweep_matcher *matcher);
/* Logs the near misses, with the line that would claim them. */
void sweep_matcher_report(const struct sweep_matcher *matcher);
/* Whether it has a column of unknown type. */
bool pattern_is_untyped(const struct pattern *pattern);
/* The glob of a pattern as a rule's `sweep:` would spell it. */
char *pattern_text(const struct pattern *pattern);
