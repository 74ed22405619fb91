#include "cdc/binlog/table_map.h"

#include "base/text.h"
#include "cdc/value/number.h"
#include "cdc/value/temporal.h"

/* id(6) flags(2) db_length(1) db NUL name_length(1) name NUL columns */
bool table_map_read(const struct binlog_event *event, struct table_map *map)
{
    struct cursor c = cursor_over(event->body);
    map->id = cursor_le(&c, 6);
    cursor_take(&c, 2);
    map->definition = bytes_of(c.at, cursor_left(&c));
    map->db = cursor_take(&c, cursor_byte(&c));
    cursor_byte(&c);
    map->name = cursor_take(&c, cursor_byte(&c));
    cursor_byte(&c);
    map->identity = bytes_of(map->definition.data, (size_t)(c.at - map->definition.data));
    map->columns = cursor_rest(&c);
    return !c.bad;
}

/* CHAR, ENUM and SET share a type. The real one comes first, with bits 8 and 9 of the length folded into it. */
static bool string_read(struct cursor *meta, struct column *column, struct stride *stride)
{
    unsigned type = cursor_byte(meta);
    column->length = (uint16_t)(cursor_byte(meta) | ((type & 0x30) ^ 0x30) << 4);
    column->type = (uint8_t)(type | 0x30);
    if (column->type == TYPE_STRING) {
        stride->prefix = column->length > 255 ? 2 : 1;
        return true;
    }
    stride->size = column->length;
    return (column->type == TYPE_ENUM || column->type == TYPE_SET) && stride->size >= 1 && stride->size <= 8;
}

static bool column_read(struct cursor *meta, struct column *column, struct stride *stride)
{
    static const uint8_t fixed[256] = {
        [TYPE_TINY] = 1, [TYPE_SHORT] = 2, [TYPE_INT24] = 3,         [TYPE_LONG] = 4,     [TYPE_LONGLONG] = 8,
        [TYPE_YEAR] = 1, [TYPE_DATE] = 3,  [TYPE_OLD_TIMESTAMP] = 4, [TYPE_OLD_TIME] = 3, [TYPE_OLD_DATETIME] = 8};
    switch (column->type) {
    case TYPE_FLOAT:
    case TYPE_DOUBLE:
        column->scale = FREE_SCALE;
        stride->size = cursor_byte(meta);
        return stride->size == (column->type == TYPE_FLOAT ? 4 : 8);
    case TYPE_DECIMAL:
        column->precision = cursor_byte(meta);
        column->scale = cursor_byte(meta);
        stride->size = (uint16_t)decimal_size(column->precision, column->scale);
        return column->scale <= column->precision;
    case TYPE_BIT:
        stride->size = cursor_byte(meta) > 0;
        stride->size += cursor_byte(meta);
        return stride->size <= 8;
    case TYPE_TIME:
    case TYPE_DATETIME:
    case TYPE_TIMESTAMP:
        column->scale = cursor_byte(meta);
        stride->size = (uint16_t)temporal_size(column->type, column->scale);
        return column->scale <= 6;
    case TYPE_VARCHAR:
    case TYPE_COMPRESSED_VARCHAR:
        stride->prefix = cursor_le(meta, 2) > 255 ? 2 : 1;
        return true;
    case TYPE_STRING:
        return string_read(meta, column, stride);
    case TYPE_BLOB:
    case TYPE_COMPRESSED_BLOB:
    case TYPE_JSON:
    case TYPE_GEOMETRY:
    case TYPE_VECTOR:
        stride->prefix = cursor_byte(meta);
        stride->json = column->type == TYPE_JSON;
        return stride->prefix >= 1 && stride->prefix <= 4;
    default:
        stride->size = fixed[column->type];
        return stride->size || column->type == TYPE_NULL;
    }
}

/* Each list in the optional metadata has entries for the columns of one group only. */
enum group { GROUP_ALL, GROUP_NUMBER, GROUP_TEXT, GROUP_ENUM, GROUP_SET, GROUP_LABELLED };

static bool group_has(enum group group, uint8_t type, bool mariadb)
{
    switch (group) {
    case GROUP_NUMBER:
        return column_type_is_integer(type) || type == TYPE_FLOAT || type == TYPE_DOUBLE || type == TYPE_DECIMAL ||
               type == TYPE_YEAR;
    case GROUP_TEXT:
        return type == TYPE_STRING || type == TYPE_VARCHAR || type == TYPE_BLOB || type == TYPE_COMPRESSED_BLOB ||
               type == TYPE_COMPRESSED_VARCHAR || type == (mariadb ? TYPE_GEOMETRY : TYPE_VECTOR);
    case GROUP_ENUM:
    case GROUP_SET:
        return type == (group == GROUP_ENUM ? TYPE_ENUM : TYPE_SET);
    default:
        return group == GROUP_ALL || type == TYPE_ENUM || type == TYPE_SET;
    }
}

enum list { LIST_SKIPPED, LIST_SIGNS, LIST_EXCEPTIONS, LIST_COLLATIONS, LIST_NAMES, LIST_LABELS };

static void entry_read(enum list list, struct cursor *c, size_t index, struct column *column)
{
    if (list == LIST_SIGNS) {
        column->is_unsigned = index / 8 < cursor_left(c) && c->at[index / 8] & 0x80 >> index % 8;
    } else if (list == LIST_EXCEPTIONS) { /* a default collation, then (index, collation) pairs */
        struct cursor pairs = *c;
        uint64_t collation = cursor_packed(&pairs);
        while (cursor_left(&pairs)) {
            uint64_t other = cursor_packed(&pairs), its = cursor_packed(&pairs);
            collation = other == index ? its : collation;
        }
        column->charset = charset_by_collation((unsigned)collation);
    } else if (list == LIST_COLLATIONS) {
        column->charset = charset_by_collation((unsigned)cursor_packed(c));
    } else if (list == LIST_NAMES) {
        struct bytes name = cursor_take(c, cursor_packed(c));
        g_autofree char *text = g_utf8_make_valid((const char *)name.data, (gssize)MIN(name.size, 256));
        column->name = g_intern_string(text);
    } else {
        column_clear(column);
        column->labels = column_labels_new();
        for (uint64_t count = cursor_packed(c); count && !c->bad; count--) {
            struct bytes label = cursor_take(c, cursor_packed(c));
            g_ptr_array_add(column->labels, g_bytes_new(label.data, label.size));
        }
    }
}

/* { kind(1) length value }... */
static void optional_read(struct cursor *c, struct layout *layout, bool mariadb)
{
    static const struct {
        enum list list;
        enum group group;
    } kinds[] = {[1] = {LIST_SIGNS, GROUP_NUMBER},         [2] = {LIST_EXCEPTIONS, GROUP_TEXT},
                 [3] = {LIST_COLLATIONS, GROUP_TEXT},      [4] = {LIST_NAMES, GROUP_ALL},
                 [5] = {LIST_LABELS, GROUP_SET},           [6] = {LIST_LABELS, GROUP_ENUM},
                 [10] = {LIST_EXCEPTIONS, GROUP_LABELLED}, [11] = {LIST_COLLATIONS, GROUP_LABELLED}};
    while (cursor_left(c)) {
        uint8_t kind = cursor_byte(c);
        struct cursor value = cursor_over(cursor_take(c, cursor_packed(c)));
        if (kind >= G_N_ELEMENTS(kinds) || kinds[kind].list == LIST_SKIPPED)
            continue;
        for (size_t i = 0, index = 0; i < layout->count; i++)
            if (group_has(kinds[kind].group, layout->columns[i].type, mariadb))
                entry_read(kinds[kind].list, &value, index++, &layout->columns[i]);
        layout->named |= kinds[kind].list == LIST_NAMES;
        c->bad |= value.bad;
    }
}

/* count types metadata_length metadata nullable_bits optional_metadata */
struct layout *layout_new(const struct table_map *map, bool mariadb)
{
    struct cursor c = cursor_over(map->columns);
    struct bytes types = cursor_take(&c, cursor_packed(&c));
    struct cursor meta = cursor_over(cursor_take(&c, cursor_packed(&c)));
    cursor_take(&c, (types.size + 7) / 8);
    if (c.bad || types.size == 0 || types.size > MAX_COLUMNS)
        return NULL;
    struct layout *layout = g_new(struct layout, 1);
    *layout = (struct layout){.count = types.size, .row_end = -1};
    layout->columns = g_new0(struct column, layout->count);
    layout->strides = g_new0(struct stride, layout->count);
    for (size_t i = 0; i < layout->count && !c.bad; i++) {
        uint8_t type = layout->columns[i].type = types.data[i];
        c.bad = !column_read(&meta, &layout->columns[i], &layout->strides[i]) || meta.bad;
        layout->json_count += layout->strides[i].json;
        layout->guessed |=
            mariadb && (type == TYPE_OLD_TIME || type == TYPE_OLD_DATETIME || type == TYPE_OLD_TIMESTAMP);
    }
    optional_read(&c, layout, mariadb);
    if (c.bad)
        g_clear_pointer(&layout, layout_free);
    return layout;
}

void layout_plan_stops(struct layout *layout)
{
    struct stop *stop = layout->stops = g_new(struct stop, layout->count + 1);
    uint32_t gap = 0;
    for (uint32_t i = 0; i < layout->count; i++) {
        const struct column *column = &layout->columns[i];
        struct stride stride = layout->strides[i];
        if (column->printed || column->compared || stride.prefix || (int)i == layout->row_end) {
            *stop++ = (struct stop){i, gap, stride.size, stride.prefix, (uint32_t)((1ULL << 8 * stride.prefix) - 1)};
            gap = 0;
        } else {
            gap += stride.size;
        }
    }
    *stop = (struct stop){.column = (uint32_t)layout->count, .gap = gap};
    layout->stops_end = stop;
}

void layout_free(struct layout *layout)
{
    if (!layout)
        return;
    for (size_t i = 0; i < layout->count; i++)
        column_clear(&layout->columns[i]);
    g_free(layout->columns);
    g_free(layout->strides);
    g_free(layout->stops);
    g_free(layout);
}

int layout_find(const struct layout *layout, const char *name)
{
    for (size_t i = 0; layout->named && i < layout->count; i++)
        if (layout->columns[i].name && text_equal_caseless(layout->columns[i].name, name))
            return (int)i;
    return -1;
}
