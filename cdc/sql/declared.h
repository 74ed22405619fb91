#pragma once

/*
 * Reads the names and types of columns from CREATE TABLE and ALTER TABLE. That is all that is left of a table which is
 * gone before we can ask the server for it, and enough to tell what its keys look like. No I/O.
 */

#include "cdc/sql/lexer.h"

struct declared_column {
    char *name;
    char *type; /* as information_schema would spell it, but for the widths that it adds */
    bool text;  /* it has a character set */
};

GPtrArray *declared_columns_new(void);
/* At "(definition, ...)". Indexes, constraints and the columns of a type that is not known are left out. */
void declared_list_read(struct lexer lexer, GPtrArray *columns);
/* At a clause of ALTER TABLE. */
void declared_clause_read(struct lexer lexer, GPtrArray *columns);
