#include "config/field.h"

#include "base/address.h"
#include "base/text.h"

#include <stdio.h>

static const int64_t MAX_DURATION_MS = (int64_t)3650 * 86400000;

static char *keep(struct field_reader *reader, char *text)
{
    g_ptr_array_add(reader->blocks, text);
    return text;
}

static double unit_ms(const char *word)
{
    static const struct {
        const char *names;
        double ms;
    } units[] = {{" ms msec millisecond milliseconds ", 1},
                 {" s sec secs second seconds ", 1e3},
                 {" m min mins minute minutes ", 6e4},
                 {" h hr hrs hour hours ", 36e5},
                 {" d day days ", 864e5},
                 {" w week weeks ", 6048e5}};
    g_autofree char *spaced = g_strdup_printf(" %s ", word);
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
        if (strcasestr(units[i].names, spaced))
            return units[i].ms;
    return 0;
}

bool duration_parse(const char *text, int64_t *ms)
{
    double total = 0;
    do {
        g_autofree char *digits = g_strndup(text, strspn(text, "0123456789."));
        char *end = NULL;
        double number = g_ascii_strtod(digits, &end);
        if (end == digits || *end)
            return false;
        text += strlen(digits);
        text += strspn(text, " ");
        g_autofree char *word = g_strndup(text, strcspn(text, "0123456789. "));
        if (unit_ms(word) == 0)
            return false;
        total += number * unit_ms(word);
        text += strlen(word);
        text += strspn(text, " ");
    } while (*text);
    if (total > (double)MAX_DURATION_MS)
        return false;
    *ms = (int64_t)(total + 0.5);
    return true;
}

/* Reads "512KB", "64MB" or "2 GB", in units of 1,024. */
static bool size_parse(const char *text, int64_t *bytes)
{
    static const char *const units[] = {"KB", "MB", "GB"};
    g_autofree char *digits = g_strndup(text, strspn(text, "0123456789"));
    const char *unit = text + strlen(digits) + strspn(text + strlen(digits), " ");
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
        if (!g_ascii_strcasecmp(unit, units[i]) && g_ascii_string_to_signed(digits, 10, 1, INT32_MAX, bytes, NULL)) {
            *bytes <<= 10 * ((int)i + 1);
            return true;
        }
    }
    return false;
}

GString *file_read_small(const char *path, GError **error)
{
    FILE *file = fopen(path, "rbe");
    g_autofree char *buffer = g_malloc(MAX_SETTINGS_BYTES + 1);
    size_t size = file ? fread(buffer, 1, MAX_SETTINGS_BYTES + 1, file) : 0;
    int problem = !file || ferror(file) ? errno : 0;
    if (file)
        fclose(file);
    if (problem)
        fail(error, ERROR_SETTINGS, "cannot read %s: %s", path, g_strerror(problem));
    else if (size > MAX_SETTINGS_BYTES)
        fail(error, ERROR_SETTINGS, "%s is larger than the limit of %d MB", path, MAX_SETTINGS_BYTES >> 20);
    else
        return g_string_new_len(buffer, (gssize)size);
    return NULL;
}

const char *field_file(struct field_reader *reader, const struct node *at, const char *path, GError **error)
{
    GString *contents = file_read_small(path, error);
    if (!contents) {
        g_prefix_error(error, "%s:%u:%u: ", at->file, at->line, at->column);
        return NULL;
    }
    bool has_nul = strlen(contents->str) != contents->len;
    const char *text = keep(reader, g_string_free(contents, FALSE));
    if (has_nul) {
        node_fail(at, error, "%s is not plain text; save it as UTF-8", path);
        return NULL;
    }
    return g_str_has_prefix(text, "\xef\xbb\xbf") ? text + 3 : text;
}

static bool scalar_check(const struct node *node, const char *name, GError **error)
{
    if (node->kind == NODE_NULL)
        return node_fail(node, error, "%s has no value; give it one, or remove the line", name);
    if (node->kind == NODE_MAP)
        return node_fail(node, error, "%s takes text, not a map; put 'quotes' around text with \": \" or { in it",
                         name);
    return node->kind == NODE_TEXT || node_fail(node, error, "%s takes one value here, not a list", name);
}

/* Amid a secret, what looks like a variable may be a piece of it. A name with a dot is a property of Kafka's. */
static bool may_be_secret(const char *name, const char *text, const char *open, const char *close)
{
    bool url = g_str_equal(name, "url");
    const char *bounds = url ? ":/@" : "";
    bool whole = close && (open == text || strchr(bounds, open[-1])) && strchr(bounds, close[1]);
    return !whole && (url ? strchr(open, '@') != NULL : g_str_equal(name, "password") || strchr(name, '.'));
}

static const char *variable_get(const char *variable)
{
    const char *value = g_getenv(variable);
    /* So that a unit's file also works by hand. */
    return !value && g_str_equal(variable, "CREDENTIALS_DIRECTORY") ? "/etc/credstore" : value;
}

const char *field_text(struct field_reader *reader, const struct node *node, const char *name, GError **error)
{
    if (!scalar_check(node, name, error))
        return NULL;
    g_autoptr(GString) out = g_string_new(NULL);
    const char *at = node->text, *open = NULL;
    while (!reader->verbatim && (open = strstr(at, "${"))) {
        const char *close = strchr(open, '}');
        g_autofree char *variable = close ? g_strndup(open + 2, (size_t)(close - open - 2)) : NULL;
        const char *value = variable ? variable_get(variable) : NULL;
        if (!value) {
            if (may_be_secret(name, node->text, open, close))
                node_fail(node, error,
                          "%s has a ${ whose variable is not set; export it, or if the ${ is part of a secret, "
                          "put that in a password_file or a variable of its own",
                          name);
            else if (!close)
                node_fail(node, error, "${ has no closing } in %s", name);
            else
                node_fail(node, error, "the environment variable %s is not set; export it, or write %s here", variable,
                          name);
            return NULL;
        }
        g_string_append(g_string_append_len(out, at, open - at), value);
        at = close + 1;
    }
    return keep(reader, g_strconcat(out->str, at, NULL));
}

static bool texts_read(struct field_reader *reader, const struct node *node, const struct field *field, GPtrArray *list,
                       GError **error)
{
    for (size_t i = 0; i < node_count(node); i++) {
        const char *text = field_text(reader, node_item(node, i), field->name, error);
        if (!text)
            return false;
        g_ptr_array_add(list, (char *)text);
    }
    return true;
}

static bool addresses_read(struct field_reader *reader, const struct node *node, const struct field *field,
                           GPtrArray *list, GError **error)
{
    for (size_t i = 0; i < node_count(node); i++) {
        const char *text = field_text(reader, node_item(node, i), field->name, error);
        if (!text)
            return false;
        g_auto(GStrv) parts = g_strsplit(text, ",", -1);
        for (char **part = parts; *part; part++) {
            struct address *address = address_parse(g_strstrip(*part), (int)g_ascii_strtoll(field->fallback, NULL, 10));
            if (!address)
                return node_fail(node_item(node, i), error, "%s takes addresses such as 127.0.0.1:%s", field->name,
                                 field->fallback);
            g_ptr_array_add(list, address);
        }
    }
    return true;
}

bool word_is_off(const char *text)
{
    return !g_ascii_strcasecmp(text, "off") || !g_ascii_strcasecmp(text, "false") || !g_ascii_strcasecmp(text, "no");
}

static bool choice_read(const struct node *node, const char *text, const struct field *field, int *out, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (*out = 0; field->choices[*out]; (*out)++) {
        if (!g_ascii_strcasecmp(field->choices[*out], word_is_off(text) ? "off" : text))
            return true;
        g_ptr_array_add(names, (char *)field->choices[*out]);
    }
    g_autofree char *hint = text_suggest(text, names);
    return node_fail(node, error, "%s cannot be \"%s\"%s", field->name, text, hint);
}

static bool scalar_convert(struct field_reader *reader, const struct node *node, const char *text,
                           const struct field *field, void *out, GError **error)
{
    switch (field->type) {
    case FIELD_PATH:
        *(const char **)out = keep(reader, g_canonicalize_filename(text, reader->directory));
        return true;
    case FIELD_PORT:
        return g_ascii_string_to_signed(text, 10, 1, 65535, out, NULL) ||
               node_fail(node, error, "%s takes a number from 1 to 65535, not \"%s\"", field->name, text);
    case FIELD_NUMBER:
        return g_ascii_string_to_signed(text, 10, 0, INT32_MAX, out, NULL) ||
               node_fail(node, error, "%s takes a number, such as 0; not \"%s\"", field->name, text);
    case FIELD_RATE:
        *(int64_t *)out = OFF;
        return word_is_off(text) || g_ascii_string_to_signed(text, 10, 1, INT32_MAX, out, NULL) ||
               node_fail(node, error, "%s takes keys a second, such as 5000, or off; not \"%s\"", field->name, text);
    case FIELD_DURATION:
        *(int64_t *)out = OFF;
        return word_is_off(text) || duration_parse(text, out) ||
               node_fail(node, error, "%s takes a number with a unit, such as 500ms, 1s, 5m or 2h, or off; not \"%s\"",
                         field->name, text);
    case FIELD_SIZE:
        *(int64_t *)out = OFF;
        return word_is_off(text) || size_parse(text, out) ||
               node_fail(node, error, "%s takes a size, such as 512KB, 64MB or 2GB, or off; not \"%s\"", field->name,
                         text);
    case FIELD_CHOICE:
        return choice_read(node, text, field, out, error);
    default:
        *(const char **)out = text;
        return true;
    }
}

static bool field_read(struct field_reader *reader, const struct node *node, const struct field *field, void *out,
                       GError **error)
{
    bool addresses = field->type == FIELD_ADDRESSES;
    if (addresses || field->type == FIELD_TEXTS) {
        *(GPtrArray **)out = g_ptr_array_new_with_free_func(addresses ? address_free : NULL);
        g_ptr_array_add(reader->arrays, *(GPtrArray **)out);
        return (addresses ? addresses_read : texts_read)(reader, node, field, *(GPtrArray **)out, error);
    }
    if (field->type < FIELD_SCALAR) {
        const char *text = node ? field_text(reader, node, field->name, error) : field->fallback;
        return text ? scalar_convert(reader, node, text, field, out, error) : !node;
    }
    *(const struct node **)out = node;
    if (!node || field->type == FIELD_NODE)
        return true;
    if (field->type == FIELD_MAP)
        return node->kind == NODE_MAP || node->kind == NODE_NULL ||
               node_fail(node, error, "%s takes a map of name: value", field->name);
    if (field->type == FIELD_SCALAR)
        return scalar_check(node, field->name, error);
    for (size_t i = 0; i < node_count(node); i++)
        if (!scalar_check(node_item(node, i), field->name, error))
            return false;
    return true;
}

bool pair_check(const struct node *map, size_t index, const char *section, const char *hint, GError **error)
{
    const struct node *key = node_key(map, index), *value = node_value(map, index);
    if (strchr(key->text, ':'))
        return node_fail(key, error, "unknown key in %s; put a space after the colon", section);
    if (value->kind == NODE_NULL && !value->text[0])
        return node_fail(key, error, "a key in %s has no value; put 'quotes' around text with a comma in it%s", section,
                         hint);
    return true;
}

static bool key_check(const struct node *map, size_t index, const char *section, const struct field *table,
                      GError **error)
{
    const struct node *key = node_key(map, index);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (const struct field *field = table; field->name; field++) {
        if (g_str_equal(field->name, key->text))
            return true;
        g_ptr_array_add(names, (char *)field->name);
    }
    g_autofree char *hint = text_suggest(key->text, names);
    if (!pair_check(map, index, section, hint, error))
        return false;
    if (!g_str_is_ascii(key->text))
        return node_fail(key, error,
                         "unknown key \"%s\" in %s: it has a character that is not ASCII, perhaps a no-break space%s",
                         key->text, section, hint);
    return node_fail(key, error, "unknown key \"%s\" in %s%s", key->text, section, hint);
}

bool fields_read(struct field_reader *reader, const struct node *map, const char *section, const struct field *table,
                 void *out, GError **error)
{
    if (map && map->kind != NODE_MAP)
        return node_fail(map, error, "%s takes a map of keys, such as \"%s: ...\", with a space after each colon",
                         section, table->name);
    for (size_t i = 0; i < node_pairs(map); i++)
        /* x- keys are a place for anchors, as in Compose files. */
        if (!g_str_has_prefix(node_key(map, i)->text, "x-") && !key_check(map, i, section, table, error))
            return false;
    for (const struct field *field = table; field->name; field++)
        if (!field_read(reader, node_find(map, field->name), field, (char *)out + field->offset, error))
            return false;
    return true;
}
