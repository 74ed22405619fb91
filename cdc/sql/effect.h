#pragma once

/* What a statement may do to one table, as bits. */

enum effect {
    EFFECT_INSERT = 1 << 0,   /* adds rows, and fires triggers */
    EFFECT_WRITE = 1 << 1,    /* also changes or removes rows, which can cascade */
    EFFECT_CALL = 1 << 2,     /* the name is a function's or a procedure's */
    EFFECT_DATA = 1 << 3,     /* DDL that can change what SELECT returns */
    EFFECT_DEFINE = 1 << 4,   /* the definition may differ afterwards */
    EFFECT_COLUMNS = 1 << 5,  /* the columns may differ, so earlier rows cannot be read with the new definition */
    EFFECT_DROP = 1 << 6,     /* a DROP, which is logged even if there was no such table */
    EFFECT_UNLINK = 1 << 7,   /* removes a foreign key */
    EFFECT_VACATE = 1 << 8,   /* the table may be dropped or renamed, and its triggers with it */
    EFFECT_RENAME = 1 << 9,   /* the table or a column may get a new name, which foreign keys follow */
    EFFECT_CREATE = 1 << 10,  /* the table is certainly new, so it has no triggers */
    EFFECT_MODIFY = 1 << 11,  /* redefines columns in place; only the old and new definitions show if values changed */
    EFFECT_DEFAULT = 1 << 12, /* may change a column's default */
    EFFECT_LINK = 1 << 13,    /* may add a foreign key */
    EFFECT_RELIST = 1 << 14,  /* gives LIST partitions new values, and deletes the rows whose value is not among them */
    EFFECT_PARTITION = 1 << 15, /* may add values to LIST partitions */
    EFFECT_MODEL = 1 << 16,     /* stays as it is, and another table is created LIKE it */

    EFFECT_REPLACE = EFFECT_DATA | EFFECT_DEFINE | EFFECT_COLUMNS,
    EFFECT_REMOVE = EFFECT_REPLACE | EFFECT_VACATE | EFFECT_RENAME,
};
