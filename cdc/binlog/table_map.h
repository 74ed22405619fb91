#pragma once

/* A TABLE_MAP event: how the rows that follow it are laid out. No I/O. */

#include "cdc/binlog/event.h"
#include "cdc/value/column.h"

enum { MAX_COLUMNS = 8192 };

/* How to step over one column: `size` bytes, or as many as a length of `prefix` bytes says. */
struct stride {
    uint16_t size;
    uint8_t prefix;
    bool json;
};

/* A column that reading a row stops at. The `gap` before it is of columns of fixed size, as if none were NULL. */
struct stop {
    uint32_t column, gap;
    uint32_t size, prefix, prefix_mask;
};

struct layout {
    size_t count, json_count;
    struct column *columns;        /* labels from the log are still in their own character set */
    const struct column *declared; /* if the cells hold values that are printed already: their real types */
    struct stride *strides;
    struct stop *stops, *stops_end; /* the one at the end has only a gap, up to the end of the row */
    bool named;                     /* the columns have names, and all else that printing needs */
    bool guessed;                   /* some stride is known only from the table's definition */
    int row_end;                    /* the column in which a versioned table records a delete, or -1 */
};

struct table_map {
    uint64_t id;
    struct bytes db, name;
    struct bytes identity;   /* both names as one run of bytes */
    struct bytes definition; /* all but the id and flags: the same bytes give the same layout */
    struct bytes columns;
};

bool table_map_read(const struct binlog_event *event, struct table_map *map);
/* NULL if the event is malformed or has a type that cannot be stepped over. */
struct layout *layout_new(const struct table_map *map, bool mariadb);
/* Call it once, before reading rows. They need have cells only for the columns that are printed or compared by now. */
void layout_plan_stops(struct layout *layout);
void layout_free(struct layout *layout);
/* -1 if there is no such column. */
int layout_find(const struct layout *layout, const char *name);
