#include "cdc/value/json.h"

#include "base/text.h"
#include "cdc/value/inflate.h"
#include "cdc/value/json_text.h"
#include "cdc/value/number.h"
#include "cdc/value/temporal.h"

enum { MAX_JSON_DEPTH = 150, MAX_TEXT_PER_BYTE = 16, BASE64_LINE = 76 };

enum tag {
    TAG_SMALL_OBJECT,
    TAG_LARGE_OBJECT,
    TAG_SMALL_ARRAY,
    TAG_LARGE_ARRAY,
    TAG_LITERAL,
    TAG_INT16,
    TAG_UINT16,
    TAG_INT32,
    TAG_UINT32,
    TAG_INT64,
    TAG_UINT64,
    TAG_DOUBLE,
    TAG_STRING,
    TAG_OPAQUE = 15,
};

struct element {
    uint8_t tag;
    struct bytes data; /* from its start to the end of what holds it */
};

/*
 * count(w) size(w) { key_offset(w) key_length(2) }... { tag(1) offset_or_small_value(w) }... keys values
 * where w is 2 or 4, only objects have keys, and offsets count from `count`.
 */
struct container {
    struct bytes data;
    size_t width, count;
    bool object;
};

static struct cursor container_at(const struct container *container, uint64_t offset)
{
    struct cursor c = cursor_over(container->data);
    cursor_take(&c, offset);
    return c;
}

static bool container_open(struct element element, struct container *container)
{
    struct cursor c = cursor_over(element.data);
    container->object = element.tag <= TAG_LARGE_OBJECT;
    container->width = element.tag & 1 ? 4 : 2;
    container->count = cursor_le(&c, container->width);
    container->data = bytes_of(element.data.data, cursor_le(&c, container->width));
    size_t entry = container->width + 1 + (container->object ? container->width + 2 : 0);
    return !c.bad && container->data.size <= element.data.size &&
           2 * container->width + container->count * entry <= container->data.size;
}

static struct bytes container_key(const struct container *container, size_t index)
{
    struct cursor entry = container_at(container, 2 * container->width + index * (container->width + 2));
    struct cursor key = container_at(container, cursor_le(&entry, container->width));
    return cursor_take(&key, cursor_le(&entry, 2));
}

static struct element container_value(const struct container *container, size_t index)
{
    size_t width = container->width, keys = container->object ? container->count * (width + 2) : 0;
    struct cursor entry = container_at(container, 2 * width + keys + index * (width + 1));
    uint8_t tag = cursor_byte(&entry);
    if (tag >= TAG_LITERAL && tag <= (width == 4 ? TAG_UINT32 : TAG_UINT16))
        return (struct element){tag, cursor_take(&entry, width)};
    struct cursor value = container_at(container, cursor_le(&entry, width));
    return (struct element){tag, cursor_rest(&value)};
}

/* A length in groups of seven bits, then that many bytes. */
static struct bytes counted_take(struct cursor *c)
{
    uint64_t length = 0;
    for (unsigned shift = 0, byte = 0x80; byte & 0x80 && shift < 35; shift += 7) {
        byte = cursor_byte(c);
        length |= (uint64_t)(byte & 0x7f) << shift;
    }
    return cursor_take(c, length);
}

/* A value of an SQL type that JSON lacks. */
static bool opaque_print(const struct column *column, uint8_t type, struct bytes data, GString *out)
{
    struct cursor c = cursor_over(data);
    if (type == TYPE_DECIMAL) {
        unsigned precision = cursor_byte(&c), scale = cursor_byte(&c);
        return decimal_print(cursor_rest(&c), precision, scale, out);
    }
    text_add_char(out, '"');
    if (type == TYPE_DATE || type == TYPE_OLD_TIME || type == TYPE_OLD_DATETIME || type == TYPE_OLD_TIMESTAMP) {
        temporal_print_packed(type, (int64_t)cursor_le(&c, 8), 6, out);
    } else {
        g_autofree char *encoded = g_base64_encode(data.data, data.size);
        g_string_append_printf(out, "base64:type%u:", type);
        for (size_t i = 0, length = strlen(encoded); i < length; i += BASE64_LINE) {
            if (i)
                text_add(out, bytes_of_string(column->json_57 ? "\n" : "\\n"));
            text_add(out, bytes_of(encoded + i, MIN(length - i, BASE64_LINE)));
        }
    }
    text_add_char(out, '"');
    return !c.bad;
}

static bool scalar_print(const struct column *column, struct element element, GString *out)
{
    static const char *const literals[] = {"null", "true", "false"};
    struct cursor c = cursor_over(element.data);
    if (element.tag == TAG_LITERAL) {
        text_add(out, bytes_of_string(literals[cursor_byte(&c) % 3]));
    } else if (element.tag <= TAG_UINT64) {
        size_t size = (size_t)2 << (element.tag - TAG_INT16) / 2;
        if (element.tag & 1)
            text_add_signed(out, sign_extend(cursor_le(&c, size), size));
        else
            text_add_number(out, cursor_le(&c, size), 0);
    } else if (element.tag == TAG_DOUBLE) {
        uint64_t bits = cursor_le(&c, 8);
        double number = 0;
        size_t start = out->len;
        memcpy(&number, &bits, sizeof number);
        double_print(number, out);
        if (!column->json_57 && !strpbrk(text_end(out) + start, ".e"))
            text_add(out, bytes_of_string(".0"));
    } else if (element.tag == TAG_STRING) {
        json_text_quote(counted_take(&c), out);
    } else {
        uint8_t type = cursor_byte(&c);
        return element.tag == TAG_OPAQUE && opaque_print(column, type, counted_take(&c), out) && !c.bad;
    }
    return !c.bad;
}

/* Damaged offsets can share one value many times over, so the text has a limit as well as the depth. */
static bool element_print(const struct column *column, struct element element, unsigned depth, size_t limit,
                          GString *out)
{
    if (element.tag > TAG_LARGE_ARRAY)
        return scalar_print(column, element, out);
    struct container container;
    if (depth > MAX_JSON_DEPTH || !container_open(element, &container))
        return false;
    text_add_char(out, container.object ? '{' : '[');
    for (size_t i = 0; i < container.count; i++) {
        text_add(out, bytes_of(", ", i ? 2 : 0));
        if (container.object) {
            json_text_quote(container_key(&container, i), out);
            text_add(out, bytes_of_string(": "));
        }
        if (out->len > limit || !element_print(column, container_value(&container, i), depth + 1, limit, out))
            return false;
    }
    text_add_char(out, container.object ? '}' : ']');
    return true;
}

static struct element document_root(struct bytes document)
{
    struct cursor c = cursor_over(document.size ? document : bytes_of("\4\0", 2)); /* an empty one reads as null */
    uint8_t tag = cursor_byte(&c);
    return (struct element){tag, cursor_rest(&c)};
}

static bool whole_print(const struct column *column, struct element element, GString *out)
{
    return element_print(column, element, 0, out->len + MIN(element.data.size * MAX_TEXT_PER_BYTE, MAX_INFLATED_BYTES),
                         out);
}

/* Follows a path in the binary form, so that one field of a large document costs little. */
static enum value_state element_find(struct element *element, const GPtrArray *path)
{
    for (guint i = 0; i < path->len; i++) {
        const struct json_step *step = path->pdata[i];
        bool array = element->tag == TAG_SMALL_ARRAY || element->tag == TAG_LARGE_ARRAY;
        if (!step->key && !step->index && !array)
            continue;
        if (step->key ? element->tag > TAG_LARGE_OBJECT : !array)
            return VALUE_NULL;
        struct container container;
        if (!container_open(*element, &container))
            return VALUE_UNKNOWN;
        size_t index = step->index;
        while (step->key && index < container.count &&
               !bytes_equal(container_key(&container, index), text_from(step->key, 0)))
            index++;
        if (index >= container.count)
            return VALUE_NULL;
        *element = container_value(&container, index);
    }
    return VALUE_KNOWN;
}

/* { edit(1) path_length path [value_length value] }... with packed lengths */
static bool diffs_apply(const struct column *column, struct bytes diffs, GString *json)
{
    g_autoptr(GString) value = g_string_new(NULL);
    for (struct cursor c = cursor_over(diffs); cursor_left(&c);) {
        uint8_t edit = cursor_byte(&c);
        g_autoptr(GPtrArray) path = json_path_parse(cursor_take(&c, cursor_packed(&c)));
        value->len = 0;
        if (edit != JSON_REMOVE && !whole_print(column, document_root(cursor_take(&c, cursor_packed(&c))), value))
            return false;
        if (c.bad || !path || edit > JSON_REMOVE || !json_text_edit(json, edit, path, text_from(value, 0)))
            return false;
    }
    return true;
}

enum value_state json_value_print(struct value value, const GPtrArray *path, GString *out)
{
    static const GPtrArray root = {0};
    bool partial = value.cell->state == CELL_DIFF;
    const struct cell *base = partial ? value.before : value.cell;
    if (base->state != CELL_VALUE)
        return value.cell->state == CELL_NULL ? VALUE_NULL : VALUE_UNKNOWN;
    struct element element = document_root(cell_bytes(base));
    if (path && !partial) {
        enum value_state found = element_find(&element, path);
        if (found != VALUE_KNOWN)
            return found;
        struct cursor c = cursor_over(element.data);
        if (element.tag == TAG_STRING) {
            text_add(out, counted_take(&c));
            return c.bad ? VALUE_UNKNOWN : VALUE_KNOWN;
        }
        if (element.tag == TAG_LITERAL && cursor_byte(&c) == 0)
            return VALUE_NULL;
    }
    if (!partial && (!path || element.tag != TAG_OPAQUE))
        return whole_print(value.column, element, out) ? VALUE_KNOWN : VALUE_UNKNOWN;

    g_autoptr(GString) json = g_string_new(NULL);
    if (!whole_print(value.column, element, json) ||
        (partial && !diffs_apply(value.column, cell_bytes(value.cell), json)))
        return VALUE_UNKNOWN;
    if (path)
        return json_text_extract(text_from(json, 0), partial ? path : &root, out);
    text_add(out, text_from(json, 0));
    return VALUE_KNOWN;
}
