#pragma once

/* Steps through the rows of a row event, finding each column's bytes without decoding them. No I/O. */

#include "cdc/binlog/table_map.h"
#include "cdc/value/value.h"
#include "config/rule_settings.h"

enum {
    ROWS_END_STATEMENT = 0x01,
    ROWS_NO_FOREIGN_KEY_CHECKS = 0x02,
    ROWS_CASCADES_LOGGED = 0x10, /* MySQL 9.6 and later */
};

struct rows {
    /* Of the current row. An insert has only `after`, a delete only `before`; a column that an update left out of
     * `after` is copied from `before`. */
    enum row_event event;
    struct cell *before, *after;

    uint16_t flags;
    const struct layout *layout;
    struct cursor data;
    enum row_event logged_event;
    const uint8_t *present[2];
    size_t present_count[2];
    bool partial, started;
    uint8_t blanks[MAX_COLUMNS / 8];
};

/* The id of the table map that it belongs to, and its flags. */
uint64_t rows_table_id(const struct binlog_event *event, uint16_t *flags);
/* `cells` has room for two rows. `inflated` is scratch space that must outlast the rows. */
bool rows_open(struct rows *rows, const struct binlog_event *event, const struct layout *layout, struct cell *cells,
               GString *inflated);
/* False after the last row, and on a malformed one, which sets data.bad. */
bool rows_next(struct rows *rows);

/* Of an update. In doubt, it did. */
static inline bool rows_column_changed(const struct rows *rows, size_t column)
{
    const struct cell *before = &rows->before[column], *after = &rows->after[column];
    if (after->state == CELL_DIFF)
        return after->size > 0;
    if (after->state == CELL_ABSENT)
        return rows->layout->columns[column].generated;
    return before->state != after->state ||
           (after->state == CELL_VALUE && !bytes_equal(cell_bytes(before), cell_bytes(after)));
}
