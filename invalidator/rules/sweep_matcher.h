#pragma once

/* Tells what many sweeps want done to one key, in about the time that one would take. No I/O. */

#include "invalidator/ops/sweep.h"
#include "invalidator/rules/keyspace.h"

struct pattern {
    struct sweep sweep;
    struct key_regex *strict, *loose; /* compiled on first use */
    uint64_t matched, near_misses;
};

struct sweep_matcher {
    GArray *patterns; /* struct pattern, of the sweeps that have a glob */
    GString *glob;    /* takes at least every name that a pattern takes */
    GString *final;   /* the ops of the sweeps that have none */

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
/* Logs the near misses, with the line that would claim them. */
void sweep_matcher_report(const struct sweep_matcher *matcher);
/* Whether it has a column of unknown type. */
bool pattern_is_untyped(const struct pattern *pattern);
/* The glob of a pattern as a rule's `sweep:` would spell it. */
char *pattern_text(const struct pattern *pattern);
