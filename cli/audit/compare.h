/* Compares entries with the rows that a source table has in hand for them. No I/O. */
#pragma once

#include "cli/audit/source_table.h"

/*
 * Learns which columns the entries show, by finding their values more often in their own entries than in others'.
 * The entries must have their keys explained. Afterwards the table holds only those rows that are in the entries.
 */
void source_table_learn(struct source_table *source, const GPtrArray *entries);
/* Makes the values of its shown columns no evidence for any later table, where they would be mere copies. */
void source_table_explain(const struct source_table *source, const GPtrArray *entries);
/* Starts again with only the values of the keys explained. */
void entries_explain_keys(const GPtrArray *entries);
