#include "invalidator/rules/keyspace.h"

/*
 * Java's serialised String: this, then t and a length of 2 bytes or | and one of 8, then UTF-16 units spelled as
 * UTF-8, with NUL as C0 80.
 */
static const struct bytes JDK_HEADER = {(const uint8_t *)"\xac\xed\x00\x05", 4};

void keyspace_init(struct keyspace *keyspace, const struct target_settings *settings)
{
    *keyspace = (struct keyspace){.prefix = bytes_of_string(settings->prefix),
                                  .jdk = settings->key_encoding == ENCODING_JDK,
                                  .guarded = g_ptr_array_new_with_free_func(text_free),
                                  .numbered_counters = g_string_new(NULL),
                                  .all_counters = g_string_new(NULL)};
    g_auto(Shape) all = shape_new();
    for (guint i = 0; i < settings->protect->len; i++) {
        struct bytes glob = bytes_of_string(settings->protect->pdata[i]);
        g_autoptr(GPtrArray) literals = glob_literals(glob);
        g_ptr_array_add(keyspace->guarded, g_ptr_array_steal_index(literals, 0));
        g_string_append(all.regex, i ? "|" : "");
        shape_add_glob(&all, glob);
    }
    if (keyspace->guarded->len)
        keyspace->protect = shape_compile(text_from(all.regex, 0), false);
}

void keyspace_clear(struct keyspace *keyspace)
{
    g_clear_pointer(&keyspace->protect, g_regex_unref);
    g_ptr_array_unref(keyspace->guarded);
    text_free(keyspace->numbered_counters);
    text_free(keyspace->all_counters);
}

static bool is_guarded(const struct keyspace *keyspace, struct bytes name)
{
    for (guint i = 0; i < keyspace->guarded->len; i++)
        if (bytes_start_with(name, text_from(keyspace->guarded->pdata[i], 0)))
            return !keyspace->protect || shape_matches(keyspace->protect, name);
    return false;
}

bool keyspace_protects(const struct keyspace *keyspace, struct bytes name)
{
    struct bytes prefix = keyspace->prefix;
    return keyspace->guarded->len &&
           (is_guarded(keyspace, name) ||
            (prefix.size && bytes_start_with(name, prefix) &&
             is_guarded(keyspace, bytes_of(name.data + prefix.size, name.size - prefix.size))));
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
    struct bytes name = keyspace->guarded->len ? keyspace_decode(keyspace, key, scratch) : key;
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
