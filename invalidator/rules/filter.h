#pragma once

/* What can follow a | in a template: what each does to a value, and to the shape of one that is not known. */

#include "base/error.h"
#include "cdc/value/value.h"

enum filter_kind {
    FILTER_LOWER,
    FILTER_UPPER,
    FILTER_REPLACE,
    FILTER_MD5,
    FILTER_SHA1,
    FILTER_SHA256,
    FILTER_HEX,
    FILTER_UUID,
    FILTER_PAD,
    FILTER_MOD,
    FILTER_DATE,
    FILTER_JSON,
    FILTER_DEFAULT,
    FILTER_BOOL,
};

struct filter {
    enum filter_kind kind;
    GPtrArray *args; /* GString */
    uint64_t number;
    GPtrArray *path;
};

/* `args` is NULL if the filter had no brackets, and is taken. Errors say nothing of where the filter stood. */
struct filter *filter_new(const char *name, GPtrArray *args, GError **error);
void filter_free(void *filter);
/* Rewrites what `text` holds from `start` on. A value that the filter has no meaning for becomes NULL. */
enum value_state filter_apply(const struct filter *filter, enum value_state state, GString *text, size_t start);
void filter_reshape(const struct filter *filter, GString *regex);
