#include "cdc/value/json_text.h"

#include "base/text.h"

#include <jansson.h>

static bool skip(struct cursor *c, char expected)
{
    while (cursor_left(c) && g_ascii_isspace(*c->at))
        c->at++;
    bool found = expected && cursor_left(c) && *c->at == (uint8_t)expected;
    c->at += found;
    return found;
}

/* Steps over one value, by counting brackets, and returns it. */
static struct bytes value_take(struct cursor *c)
{
    skip(c, 0);
    const uint8_t *start = c->at;
    for (size_t depth = 0; cursor_left(c);) {
        uint8_t first = *c->at;
        if (depth == 0 && (strchr(",:]}", first) || g_ascii_isspace(first)))
            break;
        c->at++;
        depth += first == '[' || first == '{';
        depth -= first == ']' || first == '}';
        for (uint8_t next = 0; first == '"' && !c->bad && (next = cursor_byte(c)) != '"';)
            cursor_take(c, next == '\\');
        if (depth == 0 && strchr("\"]}", first))
            break;
    }
    c->bad |= c->at == start;
    return bytes_of(start, (size_t)(c->at - start));
}

static bool unquote(struct bytes quoted, GString *out)
{
    if (quoted.size < 2 || quoted.data[0] != '"')
        return false;
    if (!memchr(quoted.data, '\\', quoted.size)) {
        text_add(out, bytes_of(quoted.data + 1, quoted.size - 2));
        return true;
    }
    json_auto_t *string = json_loadb((const char *)quoted.data, quoted.size, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    text_add(out, bytes_of(json_string_value(string), json_string_length(string)));
    return string;
}

static void step_free(void *step)
{
    text_free(((struct json_step *)step)->key);
    g_free(step);
}

static bool step_parse(struct cursor *c, struct json_step *step)
{
    if (skip(c, '[')) {
        const uint8_t *start = c->at;
        while (cursor_left(c) && g_ascii_isdigit(*c->at) && step->index < UINT32_MAX)
            step->index = step->index * 10 + (size_t)(*c->at++ - '0');
        return c->at > start && skip(c, ']');
    }
    if (!skip(c, '.') || !cursor_left(c))
        return false;
    step->key = g_string_new(NULL);
    if (*c->at == '"')
        return unquote(value_take(c), step->key) && !c->bad;
    while (cursor_left(c) && !strchr(".[* ", *c->at))
        text_add_char(step->key, (char)*c->at++);
    return step->key->len;
}

GPtrArray *json_path_parse(struct bytes text)
{
    struct cursor c = cursor_over(text);
    if (!skip(&c, '$'))
        return NULL;
    g_autoptr(GPtrArray) path = g_ptr_array_new_with_free_func(step_free);
    while (cursor_left(&c)) {
        struct json_step *step = g_new0(struct json_step, 1);
        g_ptr_array_add(path, step);
        if (!step_parse(&c, step))
            return NULL;
    }
    return g_steal_pointer(&path);
}

/* Where a step leads in its container. */
struct place {
    const uint8_t *start; /* of the member, key included; or of the one that a new member would precede, or the end */
    struct bytes value;   /* empty if there is no such member */
    bool first, last;     /* nothing comes before it, or after it */
};

/* MySQL orders keys by length, then by bytes. */
static int key_compare(struct bytes quoted, const GString *key, GString *scratch)
{
    size_t start = scratch->len;
    unquote(quoted, scratch);
    struct bytes plain = text_from(scratch, start);
    scratch->len = start;
    return plain.size != key->len ? (plain.size < key->len ? -1 : 1) : memcmp(plain.data, key->str, key->len);
}

/* False if the container is not of the step's kind. */
static bool place_find(struct bytes container, const struct json_step *step, GString *scratch, struct place *place)
{
    struct cursor c = cursor_over(container);
    if (!skip(&c, step->key ? '{' : '['))
        return false;
    *place = (struct place){0};
    bool more = !skip(&c, step->key ? '}' : ']'), empty = !more;
    for (size_t i = 0; more && !c.bad; i++) {
        struct bytes member = value_take(&c), value = member;
        int order = step->key ? key_compare(member, step->key, scratch) : i < step->index ? -1 : 0;
        if (step->key && skip(&c, ':'))
            value = value_take(&c);
        more = skip(&c, ',');
        if (order == 0 || (order > 0 && !place->start))
            *place = (struct place){member.data, order == 0 ? value : bytes_of(NULL, 0), i == 0, order == 0 && !more};
        if (order == 0)
            break;
    }
    if (!place->start)
        *place = (struct place){.start = container.data + container.size - 1, .first = empty, .last = true};
    return !c.bad;
}

static struct bytes path_follow(struct bytes json, const GPtrArray *path, guint steps, GString *scratch)
{
    for (guint i = 0; i < steps && json.size; i++) {
        const struct json_step *step = path->pdata[i];
        struct place place;
        if (place_find(json, step, scratch, &place))
            json = place.value;
        else if (step->key || step->index) /* to SQL, [0] of what is no array is that value */
            json.size = 0;
    }
    return json;
}

enum value_state json_text_extract(struct bytes json, const GPtrArray *path, GString *out)
{
    struct cursor c = cursor_over(path_follow(json, path, path->len, out));
    struct bytes value = value_take(&c);
    if (c.bad || bytes_equal(value, bytes_of_string("null")))
        return VALUE_NULL;
    if (value.data[0] == '"')
        return unquote(value, out) ? VALUE_KNOWN : VALUE_UNKNOWN;
    text_add(out, value);
    return VALUE_KNOWN;
}

void json_text_quote(struct bytes text, GString *out)
{
    static const char special[] = "\"\\\b\f\n\r\t", spelled[] = "\"\\bfnrt";
    text_add_char(out, '"');
    for (size_t i = 0; i < text.size; i++) {
        uint8_t c = text.data[i];
        const char *found = NULL;
        if (c >= ' ' && c != '"' && c != '\\')
            text_add_char(out, (char)c);
        else if ((found = c ? strchr(special, c) : NULL))
            g_string_append_printf(out, "\\%c", spelled[found - special]);
        else
            g_string_append_printf(out, "\\u%04x", c);
    }
    text_add_char(out, '"');
}

static void splice(GString *json, const uint8_t *start, const uint8_t *end, struct bytes text)
{
    gssize at = (const char *)start - json->str;
    g_string_insert_len(g_string_erase(json, at, end - start), at, (const char *)text.data, (gssize)text.size);
}

bool json_text_edit(GString *json, enum json_edit edit, const GPtrArray *path, struct bytes value)
{
    const struct bytes comma = bytes_of_string(", ");
    g_autoptr(GString) member = g_string_new(NULL);
    if (edit == JSON_REPLACE) {
        struct bytes old = path_follow(text_from(json, 0), path, path->len, member);
        if (old.size)
            splice(json, old.data, old.data + old.size, value);
        return old.size;
    }
    const struct json_step *step = path->len ? path->pdata[path->len - 1] : NULL;
    struct place place;
    if (!step || !place_find(path_follow(text_from(json, 0), path, path->len - 1, member), step, member, &place))
        return false;
    if (edit == JSON_REMOVE) {
        const uint8_t *limit = (const uint8_t *)json->str + json->len;
        if (place.value.size)
            splice(json, place.start - (place.first ? 0 : comma.size),
                   MIN(place.value.data + place.value.size + (place.first && !place.last ? comma.size : 0), limit),
                   bytes_of("", 0));
        return place.value.size;
    }
    bool at_end = place.last && !place.value.size;
    if (at_end && !place.first)
        text_add(member, comma);
    if (step->key) {
        json_text_quote(text_from(step->key, 0), member);
        text_add(member, bytes_of_string(": "));
    }
    text_add(member, value);
    if (!at_end)
        text_add(member, comma);
    splice(json, place.start, place.start, text_from(member, 0));
    return !(step->key && place.value.size);
}
