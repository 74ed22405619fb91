#include "invalidator/rules/keyspace.h"

/*
 * Java's serialised String: this, then t and a length of 2 bytes or | and one of 8, then UTF-16 units spelled as
 * UTF-8, with NUL as C0 80.
 */
static const struct bytes JDK_HEADER = {(const uint8_t *)"\xac\xed\x00\x05", 4};

struct protected_glob {
    GString *start; /* its text before the first wildcard */
    struct key_regex *regex;
};

struct counter_shape {
    GString *start;
    char *numbered, *any;
};

static void protected_glob_clear(void *glob)
{
    text_free(((struct protected_glob *)glob)->start);
    key_regex_free(((struct protected_glob *)glob)->regex);
}

static void counter_shape_clear(void *pointer)
{
    struct counter_shape *counter = pointer;
    text_free(counter->start);
    g_free(counter->numbered);
    g_free(counter->any);
}

bool keyspace_init(struct keyspace *keyspace, const struct target_settings *settings, GError **error)
{
    *keyspace = (struct keyspace){.prefix = bytes_of_string(settings->prefix),
                                  .jdk = settings->key_encoding == ENCODING_JDK,
                                  .protected = g_array_new(FALSE, FALSE, sizeof(struct protected_glob)),
                                  .counters = g_array_new(FALSE, FALSE, sizeof(struct counter_shape))};
    g_array_set_clear_func(keyspace->protected, protected_glob_clear);
    g_array_set_clear_func(keyspace->counters, counter_shape_clear);
    for (guint i = 0; i < settings->protect->len; i++) {
        struct bytes glob = bytes_of_string(settings->protect->pdata[i]);
        g_auto(Shape) shape = shape_new();
        shape_add_glob(&shape, glob);
        struct key_regex *regex = key_regex_new(text_from(shape.regex, 0), false, NULL);
        if (!regex)
            return fail(error, ERROR_SETTINGS, "glob %u of protect in %s is too long; shorten it", i + 1,
                        settings->name);
        g_array_append_vals(keyspace->protected, &(struct protected_glob){glob_start(glob), regex}, 1);
    }
    return true;
}

void keyspace_clear(struct keyspace *keyspace)
{
    g_clear_pointer(&keyspace->protected, g_array_unref);
    g_clear_pointer(&keyspace->counters, g_array_unref);
}

void keyspace_add_counter(struct keyspace *keyspace, const struct shape *numbered, const struct shape *any)
{
    for (guint i = 0; i < keyspace->counters->len; i++)
        if (g_str_equal(g_array_index(keyspace->counters, struct counter_shape, i).any, any->regex->str))
            return;
    struct counter_shape counter = {glob_start(text_from(any->glob, 0)), g_strdup(numbered->regex->str),
                                    g_strdup(any->regex->str)};
    g_array_append_val(keyspace->counters, counter);
}

void keyspace_spare_counters(const struct keyspace *keyspace, bool glob, struct shape *shape)
{
    g_autoptr(GString) start = keyspace->counters->len ? glob_start(text_from(shape->glob, 0)) : NULL;
    for (guint i = 0; i < keyspace->counters->len; i++) {
        const struct counter_shape *counter = &g_array_index(keyspace->counters, struct counter_shape, i);
        struct bytes a = text_from(start, 0), b = text_from(counter->start, 0);
        if (bytes_start_with(a, b) || bytes_start_with(b, a))
            shape_add_exception(shape, glob ? counter->any : counter->numbered);
    }
}

/* In doubt, it is protected. */
static bool is_protected(const struct keyspace *keyspace, struct bytes name)
{
    for (guint i = 0; i < keyspace->protected->len; i++) {
        const struct protected_glob *glob = &g_array_index(keyspace->protected, struct protected_glob, i);
        if (bytes_start_with(name, text_from(glob->start, 0)) && key_regex_test(glob->regex, name) != MATCH_NO)
            return true;
    }
    return false;
}

bool keyspace_protects(const struct keyspace *keyspace, struct bytes name)
{
    struct bytes prefix = keyspace->prefix;
    return keyspace->protected->len &&
           (is_protected(keyspace, name) ||
            (prefix.size && bytes_start_with(name, prefix) &&
             is_protected(keyspace, bytes_of(name.data + prefix.size, name.size - prefix.size))));
}

struct bytes keyspace_encode(const struct keyspace *keyspace, struct bytes name, GString *scratch)
{
    if (!keyspace->jdk)
        return name;
    scratch->len = 0;
    for (size_t i = 0; i < name.size; i++) {
        const char *at = (const char *)name.data + i;
        gunichar c = name.data[i] >= 0xf0 ? g_utf8_get_char_validated(at, (gssize)(name.size - i)) : name.data[i];
        if (c == 0) {
            text_add(scratch, bytes_of("\xc0\x80", 2));
        } else if (c >= 0x10000 && g_unichar_validate(c)) {
            g_string_append_unichar(scratch, 0xd800 + ((c - 0x10000) >> 10));
            g_string_append_unichar(scratch, 0xdc00 + (c & 0x3ff));
            i += 3;
        } else {
            text_add_char(scratch, *at);
        }
    }
    uint64_t size = htobe64(scratch->len);
    gssize width = scratch->len <= UINT16_MAX ? 2 : 8;
    g_string_prepend_len(scratch, (const char *)&size + 8 - width, width);
    g_string_prepend_c(scratch, width == 2 ? 't' : '|');
    return text_from(g_string_prepend_len(scratch, (const char *)JDK_HEADER.data, (gssize)JDK_HEADER.size), 0);
}

struct bytes keyspace_decode(const struct keyspace *keyspace, struct bytes key, GString *scratch)
{
    if (!keyspace->jdk)
        return key;
    struct cursor c = cursor_over(key);
    if (!bytes_equal(cursor_take(&c, JDK_HEADER.size), JDK_HEADER))
        return bytes_of(NULL, 0);
    uint8_t form = cursor_byte(&c);
    size_t size = cursor_be(&c, form == 't' ? 2 : 8);
    if ((form != 't' && form != '|') || size != cursor_left(&c) || c.bad)
        return bytes_of(NULL, 0);
    for (scratch->len = 0; cursor_left(&c);) {
        const uint8_t *at = c.at;
        if (cursor_left(&c) >= 6 && at[0] == 0xed && at[1] >> 4 == 0xa && at[3] == 0xed) {
            gunichar high = (gunichar)((at[1] & 15) << 6 | (at[2] & 63)),
                     low = (gunichar)((at[4] & 15) << 6 | (at[5] & 63));
            g_string_append_unichar(scratch, 0x10000 + (high << 10 | low));
            cursor_take(&c, 6);
        } else {
            text_add_char(scratch, (char)(at[0] == 0xc0 ? 0 : at[0]));
            cursor_take(&c, at[0] == 0xc0 ? 2 : 1);
        }
    }
    return text_from(scratch, 0);
}

bool keyspace_allows(const struct keyspace *keyspace, struct bytes key, GString *scratch)
{
    struct bytes name = keyspace->protected->len ? keyspace_decode(keyspace, key, scratch) : key;
    return !keyspace_protects(keyspace, name.data ? name : key);
}

void keyspace_add_match(const struct keyspace *keyspace, struct bytes glob, GString *out)
{
    if (!keyspace->jdk) {
        text_add(out, glob);
        return;
    }
    bool same = true;
    for (size_t i = 0; i < glob.size; i++)
        same &= glob.data[i] && glob.data[i] < 0xf0 && glob.data[i] != '?' && glob.data[i] != '[';
    text_add(out, JDK_HEADER);
    text_add(out, bytes_of_string("[t|]??*"));
    text_add(out, same ? glob : bytes_of_string("*"));
}
