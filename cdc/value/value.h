#pragma once

/* A column's bytes as SELECT prints them to a utf8mb4 client. No I/O. */

#include "cdc/value/cell.h"

/* For value_print. */
enum value_state value_print_other(struct value value, GString *out);

/* Appends. Unless the value is known, what it appended is of no use. Most keys are of integers and UTF-8 text. */
static HOT enum value_state value_print(struct value value, GString *out)
{
    const struct column *column = value.column;
    if (value.cell->state < CELL_VALUE)
        return value.cell->state == CELL_NULL ? VALUE_NULL : VALUE_UNKNOWN;
    struct bytes bytes = cell_bytes(value.cell);
    struct cursor c = {bytes.data, bytes.data + bytes.size, false};
    if (column->type == TYPE_VARCHAR && column->charset && column->charset->form == CHARSET_AS_IS)
        text_add(out, bytes);
    else if (!column_type_is_integer(column->type))
        return value_print_other(value, out);
    else if (column->is_unsigned)
        text_add_number(out, cursor_le(&c, bytes.size), column->zerofill);
    else
        text_add_signed(out, sign_extend(cursor_le(&c, bytes.size), bytes.size));
    return VALUE_KNOWN;
}
