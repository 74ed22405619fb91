#include "invalidator/rules/shape.h"

struct shape shape_new(void)
{
    return (struct shape){g_string_new(NULL), g_string_new(NULL), 0};
}

void shape_clear(struct shape *shape)
{
    g_clear_pointer(&shape->glob, text_free);
    g_clear_pointer(&shape->regex, text_free);
}

void regex_add_literal(GString *regex, struct bytes text)
{
    for (size_t i = 0; i < text.size; i++) {
        if (g_ascii_isalnum(text.data[i]) || text.data[i] == ':' || text.data[i] == '_') {
            text_add_char(regex, (char)text.data[i]);
        } else {
            text_add(regex, bytes_of_string("\\x"));
            text_add_hex(regex, bytes_of(text.data + i, 1));
        }
    }
    text_end(regex);
}

void glob_add_literal(GString *glob, struct bytes text)
{
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] && strchr("*?[]\\", text.data[i]))
            text_add_char(glob, '\\');
        text_add_char(glob, (char)text.data[i]);
    }
}

void shape_add_literal(struct shape *shape, struct bytes text)
{
    glob_add_literal(shape->glob, text);
    regex_add_literal(shape->regex, text);
}

void shape_add_regex(struct shape *shape, const char *regex)
{
    text_add_char(shape->glob, '*');
    g_string_append(shape->regex, regex);
}

/* One element of a Redis glob: *, ?, a [set], or a byte, which is all that `literal` then holds. */
static struct bytes glob_next(struct cursor *glob, bool *literal)
{
    const uint8_t *start = glob->at;
    uint8_t first = cursor_byte(glob);
    *literal = first != '*' && first != '?';
    if (first == '\\' && cursor_left(glob))
        return cursor_take(glob, 1);
    for (struct cursor set = *glob; first == '[' && cursor_left(&set);) {
        uint8_t next = cursor_byte(&set);
        cursor_take(&set, next == '\\');
        if (next == ']') {
            *glob = set;
            *literal = false;
            break;
        }
    }
    return bytes_of(start, (size_t)(glob->at - start));
}

static void set_translate(struct bytes set, GString *regex)
{
    struct cursor c = cursor_over(bytes_of(set.data + 1, set.size - 2));
    bool negated = cursor_left(&c) && *c.at == '^';
    cursor_take(&c, negated);
    if (!cursor_left(&c)) {
        g_string_append(regex, negated ? "." : "(?!)");
        return;
    }
    g_string_append(regex, negated ? "[^" : "[");
    while (cursor_left(&c)) {
        uint8_t first = cursor_byte(&c);
        first = first == '\\' ? cursor_byte(&c) : first;
        uint8_t last = cursor_left(&c) >= 2 && *c.at == '-' ? cursor_take(&c, 2).data[1] : first;
        g_string_append_printf(regex, "\\x%02x-\\x%02x", MIN(first, last), MAX(first, last));
    }
    g_string_append_c(regex, ']');
}

void shape_add_glob(struct shape *shape, struct bytes glob)
{
    for (struct cursor c = cursor_over(glob); cursor_left(&c);) {
        bool literal = false;
        struct bytes element = glob_next(&c, &literal);
        if (literal) {
            shape_add_literal(shape, element);
            continue;
        }
        text_add(shape->glob, element);
        if (element.size > 1)
            set_translate(element, shape->regex);
        else
            g_string_append(shape->regex, element.data[0] == '*' ? ANY_TEXT : ".");
    }
}

GPtrArray *glob_literals(struct bytes glob)
{
    GPtrArray *runs = g_ptr_array_new_with_free_func(text_free);
    GString *run = g_string_new(NULL);
    g_ptr_array_add(runs, run);
    for (struct cursor c = cursor_over(glob); cursor_left(&c);) {
        bool literal = false;
        struct bytes element = glob_next(&c, &literal);
        if (literal && !run)
            g_ptr_array_add(runs, run = g_string_new(NULL));
        if (literal)
            text_add(run, element);
        else
            run = NULL;
    }
    return runs;
}

GString *glob_start(struct bytes glob)
{
    g_autoptr(GPtrArray) literals = glob_literals(glob);
    return g_ptr_array_steal_index(literals, 0);
}

bool shape_has_near_misses(struct bytes regex)
{
    return memmem(regex.data, regex.size, FREE_TEXT, strlen(FREE_TEXT)) ||
           memmem(regex.data, regex.size, UNTYPED_VALUE, strlen(UNTYPED_VALUE));
}

/* An empty comment. The whole stays one valid regex, but each exception is compiled by itself. */
#define EXCEPTION_END "(?#)"

void shape_add_exception(struct shape *shape, const char *regex)
{
    g_autofree char *exception = g_strconcat("(?!(?:", regex, ")\\z)" EXCEPTION_END, NULL);
    g_string_prepend(shape->regex, exception);
}

struct key_regex {
    GPtrArray *parts; /* GRegex; a key must match each */
};

struct key_regex *key_regex_new(struct bytes text, bool loose, GError **error)
{
    g_autoptr(GString) whole = g_string_new_len((const char *)text.data, (gssize)text.size);
    if (loose) {
        g_string_replace(whole, FREE_TEXT, ANY_TEXT, 0);
        g_string_replace(whole, UNTYPED_VALUE, ANY_TEXT, 0);
    }
    g_auto(GStrv) parts = g_strsplit(whole->len ? whole->str : "(?:)", EXCEPTION_END, -1);
    g_autoptr(KeyRegex) regex = g_new(struct key_regex, 1);
    regex->parts = g_ptr_array_new_with_free_func((GDestroyNotify)g_regex_unref);
    for (guint i = g_strv_length(parts); i-- > 0;) {
        g_autofree char *part = parts[i + 1] ? g_strdup(parts[i]) : g_strconcat("(?:", parts[i], ")\\z", NULL);
        g_autoptr(GError) cause = NULL;
        GRegex *compiled = g_regex_new(part, G_REGEX_RAW | G_REGEX_DOTALL | G_REGEX_ANCHORED, 0, &cause);
        if (!compiled) { /* GLib's message would repeat the pattern, which holds row values */
            fail(error, ERROR_FAILED, "its regular expression is too large, or not valid (code %d)", cause->code);
            return NULL;
        }
        g_ptr_array_add(regex->parts, compiled);
    }
    return g_steal_pointer(&regex);
}

void key_regex_free(struct key_regex *regex)
{
    if (regex)
        g_ptr_array_unref(regex->parts);
    g_free(regex);
}

enum match key_regex_test(const struct key_regex *regex, struct bytes key)
{
    for (guint i = 0; regex && i < regex->parts->len; i++) {
        g_autoptr(GError) error = NULL;
        if (!g_regex_match_full(regex->parts->pdata[i], key.size ? (const char *)key.data : "", (gssize)key.size, 0, 0,
                                NULL, &error))
            return error ? MATCH_UNKNOWN : MATCH_NO;
    }
    return regex ? MATCH_YES : MATCH_UNKNOWN;
}

struct bytes key_regex_value(const struct key_regex *regex, struct bytes key)
{
    g_autoptr(GMatchInfo) match = NULL;
    int start = -1, end = -1;
    if (g_regex_match_full(regex->parts->pdata[0], (const char *)key.data, (gssize)key.size, 0, 0, &match, NULL))
        g_match_info_fetch_named_pos(match, VALUE_GROUP, &start, &end);
    return start < 0 ? (struct bytes){0} : bytes_of(key.data + start, (size_t)(end - start));
}
