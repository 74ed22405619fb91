#include "cdc/binlog/rows.h"

#include "base/text.h"
#include "cdc/binlog/inflate.h"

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

/* null_bits, one for each present column, then the values of those that are not NULL */
static void image_read(struct rows *rows, int image, struct cell *cells)
{
    const struct stride *strides = rows->layout->strides;
    size_t count = rows->layout->count, seen = 0;
    const uint8_t *present = rows->present_count[image] == count ? NULL : rows->present[image];
    const uint8_t *nulls = cursor_take(&rows->data, (rows->present_count[image] + 7) / 8).data;
    /* Only lengths are read here, so only they and the total are checked against the end. */
    struct cursor c = rows->data;
    uint64_t at = 0, left = cursor_left(&c);
    for (size_t i = 0; i < count && !c.bad; i++) {
        if (G_UNLIKELY(present) && !bytes_bit(present, i)) {
            cells[i].state = CELL_ABSENT;
        } else if (bytes_bit(nulls, seen++)) {
            cells[i].state = CELL_NULL;
        } else {
            struct stride stride = strides[i];
            uint64_t size = stride.size;
            if (stride.prefix) {
                c.bad = at + stride.prefix > left;
                for (size_t byte = c.bad ? 0 : stride.prefix; byte-- > 0;)
                    size = size << 8 | c.at[at + byte];
                at += stride.prefix;
            }
            cells[i] = (struct cell){c.at + MIN(at, left), (uint32_t)size, CELL_VALUE};
            at += size;
        }
    }
    cursor_take(&rows->data, c.bad ? UINT64_MAX : at);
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
    for (size_t i = 0; rows->present_count[1] < layout->count && i < layout->count; i++)
        if (rows->after[i].state == CELL_ABSENT && !layout->columns[i].generated)
            rows->after[i] = rows->before[i];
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
