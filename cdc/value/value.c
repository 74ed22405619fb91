#include "cdc/value/value.h"

#include "cdc/value/inflate.h"
#include "cdc/value/json.h"
#include "cdc/value/number.h"
#include "cdc/value/temporal.h"

#include <arpa/inet.h>

static RARE bool label_print(const struct column *column, uint64_t index, GString *out)
{
    GBytes *label = column->labels && index < column->labels->len ? column->labels->pdata[index] : NULL;
    if (label)
        text_add(out, bytes_of(g_bytes_get_data(label, NULL), g_bytes_get_size(label)));
    return label;
}

static RARE bool set_print(const struct column *column, uint64_t members, GString *out)
{
    for (size_t start = out->len; members; members &= members - 1) {
        if (out->len > start)
            text_add_char(out, ',');
        if (!label_print(column, (uint64_t)__builtin_ctzll(members), out))
            return false;
    }
    return true;
}

/* As inet_ntop, except that MariaDB also shortens a single group of zeros. */
static void inet6_print(const uint8_t address[16], GString *out)
{
    char text[INET6_ADDRSTRLEN + 2] = ":";
    inet_ntop(AF_INET6, address, text + 1, sizeof text - 1);
    g_strlcat(text, ":", sizeof text);
    const char *zero = strstr(text + 1, "::") ? NULL : strstr(text, ":0:"), *end = text + strlen(text) - 1;
    text_add(out, bytes_of(text + 1, (size_t)(MAX(zero ? zero : end, text + 1) - text - 1)));
    if (zero) {
        text_add(out, bytes_of_string("::"));
        text_add(out, bytes_of(zero + 3, (size_t)MAX(end - zero - 3, 0)));
    }
}

/* The log cuts trailing zero bytes. */
static RARE bool form_print(enum column_form form, struct bytes bytes, GString *out)
{
    uint8_t padded[16] = {0};
    if (bytes.size > sizeof padded)
        return false;
    memcpy(padded, bytes.data, bytes.size);
    if (form == FORM_UUID)
        text_add_uuid(out, padded);
    else if (form == FORM_INET6)
        inet6_print(padded, out);
    else
        g_string_append_printf(out, "%u.%u.%u.%u", padded[0], padded[1], padded[2], padded[3]);
    return true;
}

static bool string_print(const struct column *column, struct bytes bytes, GString *out)
{
    if (column->form != FORM_PLAIN)
        return form_print(column->form, bytes, out);
    if (!column->charset || !charset_decode(column->charset, column->charmap, bytes, out))
        return false;
    if (column_is_padded(column) && bytes.size < column->length)
        memset(text_grow(out, column->length - bytes.size), 0, column->length - bytes.size);
    return true;
}

static RARE bool compressed_print(const struct column *column, struct bytes bytes, GString *out)
{
    g_autoptr(GString) plain = g_string_new(NULL);
    return inflate_column(bytes, plain) && string_print(column, text_from(plain, 0), out);
}

static bool bytes_print(const struct column *column, struct bytes bytes, GString *out)
{
    struct cursor c = cursor_over(bytes);
    switch (column->type) {
    case TYPE_VARCHAR:
    case TYPE_STRING:
    case TYPE_BLOB:
        return string_print(column, bytes, out);
    case TYPE_COMPRESSED_BLOB:
    case TYPE_COMPRESSED_VARCHAR:
        return compressed_print(column, bytes, out);
    case TYPE_GEOMETRY:
    case TYPE_VECTOR:
        text_add(out, bytes);
        return true;
    case TYPE_BIT:
        text_add_number(out, cursor_be(&c, bytes.size), 0);
        return true;
    case TYPE_ENUM: {
        uint64_t index = cursor_le(&c, bytes.size);
        return index == 0 || label_print(column, index - 1, out);
    }
    case TYPE_SET:
        return set_print(column, cursor_le(&c, bytes.size), out);
    case TYPE_DECIMAL:
    case TYPE_FLOAT:
    case TYPE_DOUBLE:
        return number_print(column, bytes, out);
    default:
        return temporal_print(column, bytes, out);
    }
}

enum value_state value_print_other(struct value value, GString *out)
{
    if (value.column->type == TYPE_JSON)
        return json_value_print(value, NULL, out);
    return bytes_print(value.column, cell_bytes(value.cell), out) ? VALUE_KNOWN : VALUE_UNKNOWN;
}
