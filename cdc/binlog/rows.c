#include "cdc/binlog/rows.h"

#include "base/text.h"
#include "cdc/value/inflate.h"

uint64_t rows_table_id(const struct binlog_event *event, uint16_t *flags)
{
    struct cursor c = cursor_over(event->body);
    uint64_t id = cursor_le(&c, 6);
    *flags = (uint16_t)cursor_le(&c, 2);
    return id;
}

/* Unused bits may be set. */
static size_t bits_count(struct bytes bitmap, size_t bits)
{
    size_t count = 0;
    for (size_t i = 0; i < bitmap.size; i++, bits -= 8) {
        unsigned byte = bits >= 8 ? bitmap.data[i] : bitmap.data[i] & ((1U << bits) - 1);
        count += byte == 0xff ? 8 : (size_t)__builtin_popcount(byte);
    }
    return count;
}

/* id(6) flags(2) [v2: extra_length(2) extra] column_count present_bits [an update: present_bits] rows */
bool rows_open(struct rows *rows, const struct binlog_event *event, const struct layout *layout, struct cell *cells,
               GString *inflated)
{
    uint8_t type = event->type;
    bool compressed = type >= LOG_COMPRESSED_INSERT_V1, partial = type == LOG_PARTIAL_UPDATE;
    bool v2 = type >= (compressed ? LOG_COMPRESSED_INSERT : LOG_INSERT);
    int first = compressed ? LOG_COMPRESSED_INSERT_V1 : v2 ? LOG_INSERT : LOG_INSERT_V1;
    enum row_event logged = partial ? EVENT_UPDATE : 1 << (type - first) % 3;

    struct cursor c = cursor_over(event->body);
    cursor_take(&c, 6);
    rows->flags = (uint16_t)cursor_le(&c, 2);
    if (v2)
        cursor_take(&c, cursor_le(&c, 2) - 2);
    if (cursor_packed(&c) != layout->count)
        return false;
    for (int image = logged == EVENT_INSERT; image <= (logged != EVENT_DELETE); image++) {
        struct bytes present = cursor_take(&c, (layout->count + 7) / 8);
        rows->present[image] = present.data;
        rows->present_count[image] = bits_count(present, layout->count);
    }
    rows->layout = layout;
    rows->logged_event = logged;
    rows->partial = partial;
    rows->started = false;
    rows->before = cells;
    rows->after = cells + layout->count;
    rows->data = c;
    if (c.bad || !compressed)
        return !c.bad;
    inflated->len = 0;
    bool whole = inflate_event(cursor_rest(&c), inflated);
    rows->data = cursor_over(text_from(inflated, 0));
    return whole;
}

/* The first bit that is set at or after `from`, or SIZE_MAX. */
static HOT size_t bit_next(struct bytes bitmap, size_t from)
{
    for (size_t byte = from / 8; byte < bitmap.size; from = 8 * ++byte)
        if (bitmap.data[byte] >> from % 8)
            return from + (size_t)__builtin_ctz(bitmap.data[byte] >> from % 8);
    return SIZE_MAX;
}

/* Returns a bit for each column of the table that is NULL or left out. `nulls` has one only for those present. */
static RARE struct bytes blanks_spread(struct rows *rows, const uint8_t *present, struct bytes nulls)
{
    size_t count = rows->layout->count;
    memset(rows->blanks, 0xff, (count + 7) / 8);
    for (size_t i = 0, seen = 0; i < count && seen < 8 * nulls.size; i++)
        if (bytes_bit(present, i) && !bytes_bit(nulls.data, seen++))
            rows->blanks[i / 8] &= (uint8_t) ~(1U << i % 8);
    return bytes_of(rows->blanks, (count + 7) / 8);
}

/* Returns the bytes that the gap before `column` lacks. `*blank` moves on to the first blank column not before it. */
static HOT uint64_t gap_lack(const struct rows *rows, struct bytes blanks, size_t *blank, size_t column)
{
    uint64_t lack = 0;
    for (; *blank < column; *blank = bit_next(blanks, *blank + 1))
        lack += rows->layout->strides[*blank].size;
    return lack;
}

/* null_bits, one for each present column, then the values of those that are not NULL */
static void image_read(struct rows *rows, int image, struct cell *restrict cells)
{
    struct bytes blanks = cursor_take(&rows->data, (rows->present_count[image] + 7) / 8);
    if (G_UNLIKELY(rows->present_count[image] != rows->layout->count))
        blanks = blanks_spread(rows, rows->present[image], blanks);
    size_t blank = bit_next(blanks, 0);
    /* Only lengths are read here, so only they and the total are checked against the end. */
    const uint8_t *data = rows->data.at;
    uint64_t at = 0, left = cursor_left(&rows->data);
    const struct stop *stop = rows->layout->stops, *end = rows->layout->stops_end;
    for (; stop < end; stop++) {
        struct cell *cell = &cells[stop->column];
        at += stop->gap;
        if (G_UNLIKELY(blank <= stop->column)) {
            at -= gap_lack(rows, blanks, &blank, stop->column);
            if (blank == stop->column) {
                cell->state = bytes_bit(rows->present[image], blank) ? CELL_NULL : CELL_ABSENT;
                blank = bit_next(blanks, blank + 1);
                continue;
            }
        }
        uint32_t length = 0;
        if (G_LIKELY(at + sizeof length <= left)) {
            memcpy(&length, data + at, sizeof length);
            length = le32toh(length) & stop->prefix_mask;
        } else if (at + stop->prefix <= left) {
            length = (uint32_t)cursor_le(&(struct cursor){data + at, data + left, false}, stop->prefix);
        } else {
            cursor_take(&rows->data, UINT64_MAX);
            return;
        }
        at += stop->prefix;
        *cell = (struct cell){data + at, length + stop->size, CELL_VALUE};
        at += length + stop->size;
    }
    cursor_take(&rows->data, at + end->gap - gap_lack(rows, blanks, &blank, end->column));
}

/* A partial update's new image starts with options and, if bit 0 is set, a bit for each JSON column of the table. */
static void update_read(struct rows *rows)
{
    const struct layout *layout = rows->layout;
    const uint8_t *diffs = NULL;
    if (rows->partial && cursor_packed(&rows->data) & 1)
        diffs = cursor_take(&rows->data, (layout->json_count + 7) / 8).data;
    image_read(rows, 1, rows->after);
    if (rows->data.bad)
        return;
    for (size_t i = 0, json = 0; diffs && i < layout->count; i++)
        if (layout->strides[i].json && bytes_bit(diffs, json++) && rows->after[i].state == CELL_VALUE)
            rows->after[i].state = CELL_DIFF;
    for (const struct stop *stop = layout->stops; rows->present_count[1] < layout->count && stop < layout->stops_end;
         stop++)
        if (rows->after[stop->column].state == CELL_ABSENT && !layout->columns[stop->column].generated)
            rows->after[stop->column] = rows->before[stop->column];
    if (layout->row_end >= 0 && rows->before[layout->row_end].state != CELL_ABSENT &&
        rows_column_changed(rows, (size_t)layout->row_end))
        rows->event = EVENT_DELETE;
}

bool rows_next(struct rows *rows)
{
    /* An insert of nothing but defaults can have an empty image, so there is always a first row. */
    const uint8_t *start = rows->data.at;
    if (rows->started && !cursor_left(&rows->data))
        return false;
    rows->started = true;
    rows->event = rows->logged_event;
    if (rows->event == EVENT_INSERT) {
        image_read(rows, 1, rows->after);
    } else {
        image_read(rows, 0, rows->before);
        if (rows->event == EVENT_UPDATE)
            update_read(rows);
    }
    rows->data.bad |= rows->data.at == start && cursor_left(&rows->data);
    return !rows->data.bad;
}
