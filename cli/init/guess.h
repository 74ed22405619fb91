#pragma once

/* Proposes templates from a schema's keys and a sample of Redis's. No I/O. */

#include "base/cursor.h"

#include <glib.h>

struct candidate {
    char *db, *name;
    GPtrArray *primary;  /* column names */
    GPtrArray *unique;   /* the columns that are unique by themselves */
    GHashTable *columns; /* whether each is a number, by name */
    GHashTable *found;   /* how many sampled keys each template explains */
};

struct guesses {
    GPtrArray *candidates;
    GHashTable *by_word;     /* by each way that a key may spell the table's name */
    GHashTable *unexplained; /* how many other keys there were, by their shape */
};

void guesses_init(struct guesses *guesses);
void guesses_clear(struct guesses *guesses);
struct candidate *guesses_add_table(struct guesses *guesses, const char *db, const char *name);
void guesses_add_key(struct guesses *guesses, struct bytes key);
/* What its keys might be called, for a table of which none was found. */
GPtrArray *candidate_propose(const struct candidate *candidate);
