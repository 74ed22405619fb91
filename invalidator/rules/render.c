#include "invalidator/rules/render.h"

#include "cdc/value/json.h"

enum { MAX_LABELS_SHAPE_BYTES = 8192, MAX_SHAPE_VALUE_BYTES = 4096, MAX_FILTERED_BYTES = 64 << 20 };

static HOT bool value_of(const struct image *image, int slot, struct value *value)
{
    int from = image->slots[slot].from[image->side];
    if (from < 0 || !image->cells)
        return false;
    *value = (struct value){&image->columns[from], &image->cells[from], &image->before[from]};
    return true;
}

enum value_state slot_render(const struct image *image, int slot, GString *out)
{
    struct value value;
    if (value_of(image, slot, &value))
        return value_print(value, out);
    int from = image->slots[slot].from[image->side];
    const char *text = image->slots[slot].text;
    if (text)
        text_add(out, bytes_of_string(text));
    return text ? VALUE_KNOWN : from == FROM_TABLE_NAME || from == FROM_NULL ? VALUE_NULL : VALUE_UNKNOWN;
}

static RARE enum value_state placeholder_render(const struct part *part, const struct image *image, GString *out)
{
    size_t start = out->len;
    guint next = 0, count = part->filters ? part->filters->len : 0;
    const struct filter *first = count ? part->filters->pdata[0] : NULL;
    enum value_state state;
    struct value value;
    if (part->let) {
        state = template_render(part->let, image, out);
    } else if (first && first->path && value_of(image, part->slot, &value) && value.column->type == TYPE_JSON) {
        state = json_value_print(value, first->path, out); /* without printing the whole document first */
        next++;
    } else {
        state = slot_render(image, part->slot, out);
    }
    for (; next < count; next++) {
        state = filter_apply(part->filters->pdata[next], state, out, start);
        /* Long text is fine on its way to a hash, but not as it doubles through one filter after another. */
        if (next && state == VALUE_KNOWN && out->len - start > MAX_FILTERED_BYTES)
            state = VALUE_UNKNOWN;
    }
    return state;
}

enum value_state template_render(const struct template *template, const struct image *image, GString *out)
{
    enum value_state state = VALUE_KNOWN;
    const struct part *part = &g_array_index(template->parts, struct part, 0);
    for (guint left = template->parts->len; left; left--, part++) {
        if (part->literal) {
            text_add(out, text_from(part->literal, 0));
            continue;
        }
        struct value value;
        bool plain = !part->filters && !part->let && value_of(image, part->slot, &value);
        enum value_state own = plain ? value_print(value, out) : placeholder_render(part, image, out);
        if (own == VALUE_NULL)
            return VALUE_NULL;
        state = own == VALUE_KNOWN ? state : own;
    }
    return state;
}

/* As placeholder_render, but it leaves nothing behind unless the value is known and could be in a key. */
static enum value_state placeholder_try(const struct part *part, const struct image *image, GString *out)
{
    size_t start = out->len;
    enum value_state state = placeholder_render(part, image, out);
    state = state == VALUE_KNOWN && out->len - start > MAX_SHAPE_VALUE_BYTES ? VALUE_UNKNOWN : state;
    if (state != VALUE_KNOWN)
        out->len = start;
    return state;
}

bool template_render_starred(const struct template *template, const struct image *image, GString *out)
{
    for (guint i = 0; i < template->parts->len; i++) {
        const struct part *part = &g_array_index(template->parts, struct part, i);
        enum value_state state = part->literal ? VALUE_KNOWN : placeholder_try(part, image, out);
        if (state == VALUE_NULL)
            return false;
        if (part->literal)
            text_add(out, text_from(part->literal, 0));
        else if (state == VALUE_UNKNOWN && part->let && !part->filters)
            template_render_starred(part->let, image, out);
        else if (state == VALUE_UNKNOWN)
            text_add_char(out, '*');
    }
    return true;
}

/* A regex over bytes cannot change the case of other letters than ASCII's, and a ? may stand for any of them. */
static bool is_inexact(uint8_t byte)
{
    return byte >= 0x80 || byte == '?';
}

static void label_shape(struct bytes label, GString *regex)
{
    for (size_t i = 0; i < label.size; i++) {
        if (!is_inexact(label.data[i]))
            regex_add_literal(regex, bytes_of(label.data + i, 1));
        else if (i == 0 || !is_inexact(label.data[i - 1]))
            g_string_append(regex, "[\\x3f\\x80-\\xff]+");
    }
}

/* One of the labels or, if they are too many for a regex, any text of their bytes and of their lengths. */
static void labels_shape(const char *type, bool set, GString *regex)
{
    g_autoptr(GPtrArray) labels = column_shown_labels(type);
    bool used[256] = {0};
    size_t shortest = SIZE_MAX, longest = 0;
    g_string_assign(regex, "(?:");
    for (guint i = 0; i < labels->len; i++) {
        struct bytes label = bytes_of(g_bytes_get_data(labels->pdata[i], NULL), g_bytes_get_size(labels->pdata[i]));
        label_shape(label, regex);
        g_string_append_c(regex, '|');
        size_t widest = 0;
        for (size_t j = 0; j < label.size; j++) {
            used[is_inexact(label.data[j]) ? '?' : label.data[j]] = true;
            widest += is_inexact(label.data[j]) ? 4 : 1;
        }
        shortest = MIN(shortest, label.size);
        longest = MAX(longest, widest);
    }
    if (regex->len > MAX_LABELS_SHAPE_BYTES) {
        g_string_assign(regex, used['?'] ? "(?:[\\x80-\\xff" : "(?:[");
        for (unsigned byte = 0; byte < 0x80; byte++)
            if (used[byte])
                g_string_append_printf(regex, "\\x%02x", byte);
        g_string_append_printf(regex, "]{%zu,%zu}|", shortest, longest);
    }
    g_string_append(regex, set ? ",)*" : ")");
}

#define DATE_SHAPE "[0-9]{4}-[0-9]{2}-[0-9]{2}"
#define TIME_SHAPE "[0-9]{2,3}:[0-9]{2}:[0-9]{2}(?:\\.[0-9]+)?"

static const char *type_shape(const struct column *column)
{
    static const char *const forms[] = {[FORM_UUID] = "[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}",
                                        [FORM_INET4] = "[0-9.]+",
                                        [FORM_INET6] = "[0-9a-f:.]+"};
    if (column_type_is_integer(column->type) || column->type == TYPE_BIT || column->type == TYPE_YEAR)
        return "-?[0-9]+";
    switch (column->type) {
    case TYPE_DECIMAL:
    case TYPE_FLOAT:
    case TYPE_DOUBLE:
        return "-?[0-9]+(?:\\.[0-9]+)?(?:e-?[0-9]+)?";
    case TYPE_DATE:
        return DATE_SHAPE;
    case TYPE_TIME:
        return "-?" TIME_SHAPE;
    case TYPE_DATETIME:
    case TYPE_TIMESTAMP:
        return DATE_SHAPE " " TIME_SHAPE;
    default:
        return column->form ? forms[column->form] : FREE_TEXT;
    }
}

static void spec_shape(const struct column_spec *spec, GString *regex)
{
    struct column column;
    column_parse(&column, spec->name, spec->type, spec->charset);
    if (column_is_padded(&column))
        g_string_printf(regex, ".{%u}", column.precision); /* any byte, colons too, but a known count of them */
    else if (column.labels)
        labels_shape(spec->type, column.type == TYPE_SET, regex);
    else
        g_string_assign(regex, type_shape(&column));
    column_clear(&column);
}

static void unknown_shape(const struct part *part, const struct image *image, const char *untyped, struct shape *shape)
{
    g_auto(Shape) own = shape_new();
    if (part->let)
        template_shape(part->let, image, false, untyped, &own);
    else if (image->slots[part->slot].spec.name)
        spec_shape(&image->slots[part->slot].spec, own.regex);
    else
        g_string_assign(own.regex, untyped);
    for (guint i = 0; part->filters && i < part->filters->len; i++)
        filter_reshape(part->filters->pdata[i], own.regex);
    if (!part->let && shape->grouped_slots >> part->slot & 1) {
        g_string_append_c(g_string_prepend(own.regex, "(?<" VALUE_GROUP ">"), ')');
        shape->grouped_slots = 0;
    }
    shape_add_regex(shape, own.regex->str);
}

bool template_shape(const struct template *template, const struct image *image, bool glob, const char *untyped,
                    struct shape *shape)
{
    g_autoptr(GString) value = g_string_new(NULL);
    for (guint i = 0; i < template->parts->len; i++) {
        const struct part *part = &g_array_index(template->parts, struct part, i);
        value->len = 0;
        enum value_state state = part->literal ? VALUE_KNOWN : placeholder_try(part, image, value);
        if (state == VALUE_NULL)
            return false;
        if (part->literal)
            (glob ? shape_add_glob : shape_add_literal)(shape, text_from(part->literal, 0));
        else if (state == VALUE_KNOWN)
            shape_add_literal(shape, text_from(value, 0));
        else if (part->let && !part->filters)
            template_shape(part->let, image, false, untyped, shape);
        else
            unknown_shape(part, image, untyped, shape);
    }
    return true;
}

void template_shape_untyped(const struct template *template, bool glob, const char *untyped, struct shape *shape)
{
    struct slot slots[MAX_SLOTS];
    for (size_t i = 0; i < MAX_SLOTS; i++)
        slots[i] = (struct slot){.from = {FROM_UNKNOWN, FROM_UNKNOWN}};
    template_shape(template, &(struct image){.slots = slots}, glob, untyped, shape);
}
