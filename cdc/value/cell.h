/* One column of one row image, as bytes. */
#pragma once

#include "base/text.h"
#include "cdc/value/column.h"

enum cell_state {
    CELL_ABSENT, /* left out of the row image */
    CELL_NULL,
    CELL_VALUE,
    CELL_DIFF, /* changes to the JSON value of the old row */
};

struct cell {
    const uint8_t *data;
    uint32_t size;
    uint8_t state;
};

enum value_state { VALUE_KNOWN, VALUE_NULL, VALUE_UNKNOWN };

struct value {
    const struct column *column;
    const struct cell *cell;
    const struct cell *before; /* what a CELL_DIFF applies to */
};

static inline struct bytes cell_bytes(const struct cell *cell)
{
    return bytes_of(cell->data, cell->size);
}
