#pragma once

/* Tells what many sweeps want done to one key, in about the time that one would take. No I/O. */

#include "invalidator/op.h"
#include "invalidator/rules/keyspace.h"

struct pattern {
    struct op sweep, action; /* the action lacks its key */
    GRegex *strict, *loose;  /* compiled on first use */
    uint64_t matched, near_misses;
};

struct sieve {
    GArray *patterns; /* struct pattern, of the sweeps that have a glob */
    GString *glob;    /* takes at least every name that a pattern takes */
    GString *final;   /* the ops of the sweeps that have none */

    GString *ops, *scratch;
    GHashTable *by_literal;
    GArray *probes;
    GPtrArray *hits;
};

/* It copies the sweeps. */
struct sieve *sieve_new(struct bytes sweeps);
void sieve_free(struct sieve *sieve);
/* Appends the key's ops to `out`, and returns whether there were any. `open` is as for op_add_delete. */
bool sieve_key(struct sieve *sieve, const struct keyspace *keyspace, struct bytes key, GString *out, size_t *open);
/* Logs the near misses, with the line that would claim them. */
void sieve_report(const struct sieve *sieve);
/* The glob of a pattern as a rule's `sweep:` would spell it. */
char *pattern_text(const struct pattern *pattern);
