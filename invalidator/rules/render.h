#pragma once

/* A template and one image of a row, to text or to a shape. No I/O. */

#include "cdc/schema/table.h"
#include "invalidator/rules/shape.h"
#include "invalidator/rules/template.h"

/* Where a slot's value comes from, if not from a column of the row. */
enum { FROM_UNKNOWN = -1, FROM_NULL = -2, FROM_TABLE_NAME = -3 };

struct slot {
    int from[2];             /* for the old image and the new */
    char *text;              /* the part of the table's name; NULL if that group took no part in the match */
    struct column_spec spec; /* its name is NULL if the type is not known */
};

struct image {
    const struct slot *slots;
    int side;
    const struct column *columns;
    const struct cell *cells; /* NULL: no column is known */
    const struct cell *before;
};

/* These append. */
enum value_state slot_render(const struct image *image, int slot, GString *out);
enum value_state template_render(const struct template *template, const struct image *image, GString *out);
/* With a * for each unknown value. False if a value is NULL. */
bool template_render_starred(const struct template *template, const struct image *image, GString *out);
/* `untyped` is the regex for a value of unknown type. False if a value is NULL. */
bool template_shape(const struct template *template, const struct image *image, bool glob, const char *untyped,
                    struct shape *shape);
/* The same for no row and no table. */
void template_shape_untyped(const struct template *template, bool glob, const char *untyped, struct shape *shape);
