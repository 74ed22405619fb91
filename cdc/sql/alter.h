#pragma once

/* Recognises the clauses of ALTER TABLE. A clause that it does not know is taken to change every row. */

#include "cdc/sql/effect.h"
#include "cdc/sql/lexer.h"

/*
 * Reads the start of one clause, and returns its effects on the altered table.
 * With EFFECT_MODIFY, the column's name is added to `modified`, which then owns it.
 * With EFFECT_VACATE, the lexer is left at the table's new name.
 */
unsigned alter_clause_read(struct lexer *lexer, GPtrArray *modified);
