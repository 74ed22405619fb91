#pragma once

enum { ALL_TARGETS = -1 };

/* Narrows the rules' work, as the options of `replay` and `sweep` do. */
struct selection {
    const char *tables; /* a db.table glob, or NULL */
    const char *key;    /* only this key, with or without its prefix; or NULL */
    int target;         /* an index, or ALL_TARGETS */
};

#define SELECT_ALL ((struct selection){.target = ALL_TARGETS})
