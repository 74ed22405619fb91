#pragma once

/* Reads a YAML map into a struct, as a table of fields directs. */

#include "config/node.h"

enum { OFF = -1 }; /* a duration, a rate or a size that is switched off */

enum field_type {
    FIELD_TEXT,      /* const char *, with ${NAME} expanded */
    FIELD_PATH,      /* the same, made absolute */
    FIELD_PORT,      /* int64_t */
    FIELD_NUMBER,    /* int64_t: 0 or more */
    FIELD_RATE,      /* int64_t: a count a second, or OFF */
    FIELD_DURATION,  /* int64_t: milliseconds, or OFF */
    FIELD_SIZE,      /* int64_t: bytes, or OFF */
    FIELD_CHOICE,    /* int: an index into `choices` */
    FIELD_ADDRESSES, /* GPtrArray * of struct address; `fallback` is the default port */
    FIELD_TEXTS,     /* GPtrArray * of const char *, each as FIELD_TEXT */
    FIELD_SCALAR,    /* const struct node *: one text, as written */
    FIELD_SCALARS,   /* const struct node *: one text or a list of them */
    FIELD_MAP,       /* const struct node *: a map with keys of the user's choice */
    FIELD_NODE,      /* const struct node *: anything */
};

struct field {
    const char *name; /* NULL ends a table */
    enum field_type type;
    size_t offset;
    const char *fallback; /* the default, as a user would write it */
    const char *const *choices;
};

/* What reading needs besides the nodes, and owns what it makes. */
struct field_reader {
    char *directory; /* where relative paths start */
    GPtrArray *blocks, *arrays;
    bool verbatim; /* leave ${NAME} alone */
};

bool fields_read(struct field_reader *reader, const struct node *map, const char *section, const struct field *table,
                 void *out, GError **error);
/* Fails, without naming it, on a key that may be a piece of a secret: what follows a comma, or has a colon. */
bool pair_check(const struct node *map, size_t index, const char *section, const char *hint, GError **error);
const char *field_text(struct field_reader *reader, const struct node *node, const char *name, GError **error);
/* The contents of a small file, such as a password or a script. */
const char *field_file(struct field_reader *reader, const struct node *at, const char *path, GError **error);
GString *file_read_small(const char *path, GError **error);

/* off, or one of YAML's other words for it. */
bool word_is_off(const char *text);
/* Reads "500ms", "1.5s", "2h30m" or "3 days". */
bool duration_parse(const char *text, int64_t *ms);
