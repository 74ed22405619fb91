/* The application: threads that write to the source, and cache-aside readers of the source and the replica. */
#pragma once

#include "tests/torture/canary.h"

struct load_counts {
    gint64 row_changes; /* acknowledged ones */
    gint64 xa_commits;
    gint64 sweep_causes;  /* TRUNCATE, DDL and statement-logged writes */
    gint64 lookup_causes; /* cascades, updates of coupons and updates of brands */
    gint64 fills;         /* values that readers stored */
};

struct load;

/* It starts paused. */
struct load *load_start(struct world *world, guint32 seed);
/* Begins a round: each table that is swept gets one more turn. */
void load_begin_round(struct load *load);
/* Lets the writer of large transactions change that many more rows. */
void load_allow_rows(struct load *load, int rows);
void load_await_rows(struct load *load);
/* Returns once nothing is in flight. Both MySQL servers must be running. */
void load_pause(struct load *load);
void load_resume(struct load *load);
/* Only while paused. */
struct load_counts load_counts(const struct load *load);
/* What the lag's watcher has found since the last call. */
struct lag_findings load_take_lag_findings(struct load *load);
void load_stop(struct load *load);
