/* Column types, each with a source of random SQL literals that favours its edges. */
#pragma once

#include <glib.h>

struct column_type {
    const char *definition;
    const char *(*literal)(GRand *random, const struct column_type *type);
    int size;         /* digits, characters, bytes, bits or labels; what a float's exponent stays within */
    int scale;        /* digits after the point */
    const char *only; /* NULL, or how the kinds of server that have it begin */
};

/* Each list ends with a NULL definition. The literals rely on an empty sql_mode to clamp and round them. */
extern const struct column_type exact_types[];
extern const struct column_type float_types[];
/* Types that make no sense in a key, and only have to be stepped over. */
extern const struct column_type opaque_types[];
