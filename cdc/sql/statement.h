#pragma once

/* What a logged statement may do, and to which tables. It recognises verbs and names; it is no parser. No I/O. */

#include "cdc/sql/lexer.h"

enum effect {
    EFFECT_INSERT = 1 << 0,  /* adds rows, and fires triggers */
    EFFECT_WRITE = 1 << 1,   /* also changes or removes rows, which can cascade */
    EFFECT_CALL = 1 << 2,    /* the name is a function's or a procedure's */
    EFFECT_DATA = 1 << 3,    /* DDL that can change what SELECT returns */
    EFFECT_DEFINE = 1 << 4,  /* the definition may differ afterwards */
    EFFECT_COLUMNS = 1 << 5, /* so much that earlier rows cannot be read with the new one */
    EFFECT_DROP = 1 << 6,    /* is logged even if there was no such table */
    EFFECT_UNLINK = 1 << 7,  /* removes a foreign key */
    EFFECT_VACATE = 1 << 8,  /* the table may leave this name, and take its triggers along */
    EFFECT_RENAME = 1 << 9,  /* it, or a column, may go by another name, which foreign keys follow */
    EFFECT_CREATE = 1 << 10, /* it is surely new, so writing it writes nothing else */
};

struct mention {
    char *db, *name; /* name is NULL for a whole database */
    unsigned effects;
};

enum { MAX_MENTIONS = 100000 };

struct statement {
    GHashTable *mentions; /* a set of struct mention */
    const char *verb;     /* for logs */
    bool defines_code;    /* a trigger, view or routine */
    bool removes_code;
    bool opaque; /* it may write anything */
};

/* `text` is UTF-8; `db` is the default database. */
struct statement *statement_parse(struct bytes text, const char *db, uint64_t sql_mode);
/* For the bodies of triggers and routines, and the definitions of views, whose every table may be written. */
struct statement *statement_new(void);
void statement_add_body(struct statement *statement, struct bytes text, const char *db, uint64_t sql_mode, bool view);
void statement_merge(struct statement *statement, const struct statement *other);
void statement_free(struct statement *statement);
typedef struct statement Statement;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Statement, statement_free)
