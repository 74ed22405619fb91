#include "invalidator/rules/filter.h"

#include "cdc/value/json_text.h"
#include "invalidator/op.h"
#include "invalidator/rules/shape.h"

#include <openssl/evp.h>
#include <time.h>

enum { MAX_PAD = 1000, MAX_DATE_BYTES = 256 };

static const struct {
    const char *name;
    unsigned arg_counts; /* a bit for each count that it takes */
    const char *usage;
    const char *fallback[2];
} FILTERS[] = {
    [FILTER_LOWER] = {"lower", 1, "lower", {0}},
    [FILTER_UPPER] = {"upper", 1, "upper", {0}},
    [FILTER_REPLACE] = {"replace", 4, "replace(old,new)", {0}},
    [FILTER_MD5] = {"md5", 1, "md5", {0}},
    [FILTER_SHA1] = {"sha1", 1, "sha1", {0}},
    [FILTER_SHA256] = {"sha256", 1, "sha256", {0}},
    [FILTER_HEX] = {"hex", 1, "hex", {0}},
    [FILTER_UUID] = {"uuid", 1 | 2, "uuid, or uuid(swap) for UUID_TO_BIN(x, 1)", {"0"}},
    [FILTER_PAD] = {"pad", 2 | 4, "pad(8) or pad(8,x), with a width up to 1000", {NULL, "0"}},
    [FILTER_MOD] = {"mod", 2, "mod(16)", {0}},
    [FILTER_DATE] = {"date", 1 | 2, "date or date(%Y%m%d), with the codes of strftime", {"%Y-%m-%d"}},
    [FILTER_JSON] = {"json", 2, "json($.a.b[0])", {0}},
    [FILTER_DEFAULT] = {"default", 2, "default(text)", {0}},
    [FILTER_BOOL] = {"bool", 1 | 4, "bool or bool(True,False)", {"true", "false"}},
};

static GString *arg(const struct filter *filter, guint index)
{
    return filter->args->pdata[index];
}

static bool args_check(struct filter *filter)
{
    static const char *const orders[] = {"0", "1", "swap", NULL};
    switch (filter->kind) {
    case FILTER_REPLACE:
        return arg(filter, 0)->len;
    case FILTER_UUID:
        filter->number = !g_str_equal(arg(filter, 0)->str, "0");
        return g_strv_contains(orders, arg(filter, 0)->str);
    case FILTER_PAD:
        return g_ascii_string_to_unsigned(arg(filter, 0)->str, 10, 1, MAX_PAD, &filter->number, NULL) &&
               arg(filter, 1)->len == 1;
    case FILTER_MOD:
        return g_ascii_string_to_unsigned(arg(filter, 0)->str, 10, 1, UINT32_MAX, &filter->number, NULL);
    case FILTER_DATE:
        g_string_replace(arg(filter, 0), "%Y", "%4Y", 0); /* as SQL prints a year before 1000 */
        return strchr(arg(filter, 0)->str, '%');
    case FILTER_JSON:
        if (arg(filter, 0)->str[0] != '$')
            g_string_prepend(arg(filter, 0), arg(filter, 0)->str[0] == '[' ? "$" : "$.");
        return (filter->path = json_path_parse(text_from(arg(filter, 0), 0)));
    default:
        return true;
    }
}

struct filter *filter_new(const char *name, GPtrArray *args, GError **error)
{
    struct filter *filter = g_new0(struct filter, 1);
    filter->args = args ? args : g_ptr_array_new_with_free_func(text_free);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (; filter->kind < G_N_ELEMENTS(FILTERS) && !g_str_equal(FILTERS[filter->kind].name, name); filter->kind++)
        g_ptr_array_add(names, (char *)FILTERS[filter->kind].name);
    if (filter->kind == G_N_ELEMENTS(FILTERS)) {
        g_autofree char *hint = text_suggest(name, names);
        fail(error, ERROR_SETTINGS, "unknown filter \"%s\"%s", name, hint);
    } else {
        bool counted = filter->args->len < 3 && FILTERS[filter->kind].arg_counts >> filter->args->len & 1;
        for (guint i = filter->args->len; i < 2 && FILTERS[filter->kind].fallback[i]; i++)
            g_ptr_array_add(filter->args, g_string_new(FILTERS[filter->kind].fallback[i]));
        if (counted && args_check(filter))
            return filter;
        fail(error, ERROR_SETTINGS, "wrong arguments for %s; write %s", name, FILTERS[filter->kind].usage);
    }
    filter_free(filter);
    return NULL;
}

void filter_free(void *pointer)
{
    struct filter *filter = pointer;
    g_ptr_array_unref(filter->args);
    g_clear_pointer(&filter->path, g_ptr_array_unref);
    g_free(filter);
}

static void case_change(struct bytes value, bool upper, GString *out)
{
    if (!bytes_are_ascii(value) && g_utf8_validate_len((const char *)value.data, value.size, NULL)) {
        g_autofree char *changed =
            (upper ? g_utf8_strup : g_utf8_strdown)((const char *)value.data, (gssize)value.size);
        text_add(out, bytes_of_string(changed));
        return;
    }
    char *at = text_grow(out, value.size);
    for (size_t i = 0; i < value.size; i++)
        at[i] = (char)(upper ? g_ascii_toupper((char)value.data[i]) : g_ascii_tolower((char)value.data[i]));
}

static void replace(struct bytes value, struct bytes old, struct bytes new, GString *out)
{
    struct cursor c = cursor_over(value);
    for (const uint8_t *found;
         out->len <= 2 * value.size + MAX_KEY_BYTES && (found = memmem(c.at, cursor_left(&c), old.data, old.size));) {
        text_add(out, cursor_take(&c, (uint64_t)(found - c.at)));
        text_add(out, new);
        cursor_take(&c, old.size);
    }
    text_add(out, cursor_rest(&c));
}

/* What a thread needs to filter without allocating. */
struct workspace {
    GString *result;
    EVP_MD_CTX *hashes[3]; /* OpenSSL's, which use the processor's own instructions */
};

static void workspace_free(void *pointer)
{
    struct workspace *workspace = pointer;
    text_free(workspace->result);
    for (size_t i = 0; i < G_N_ELEMENTS(workspace->hashes); i++)
        EVP_MD_CTX_free(workspace->hashes[i]);
    g_free(workspace);
}

static struct workspace *workspace_get(void)
{
    static GPrivate key = G_PRIVATE_INIT(workspace_free);
    struct workspace *workspace = g_private_get(&key);
    if (!workspace) {
        workspace = g_new(struct workspace, 1);
        *workspace = (struct workspace){.result = g_string_new(NULL)};
        g_private_set(&key, workspace);
    }
    return workspace;
}

static enum value_state hash(enum filter_kind kind, struct bytes value, struct workspace *workspace)
{
    EVP_MD_CTX **context = &workspace->hashes[kind - FILTER_MD5];
    EVP_MD *method = *context ? NULL : EVP_MD_fetch(NULL, FILTERS[kind].name, "-fips"); /* keys are no secrets */
    uint8_t digest[EVP_MAX_MD_SIZE];
    unsigned size = 0;
    *context = *context ? *context : EVP_MD_CTX_new();
    bool hashed = EVP_DigestInit_ex2(*context, method, NULL) && EVP_DigestUpdate(*context, value.data, value.size) &&
                  EVP_DigestFinal_ex(*context, digest, &size);
    EVP_MD_free(method);
    text_add_hex(workspace->result, bytes_of(digest, size));
    return hashed ? VALUE_KNOWN : VALUE_UNKNOWN;
}

static bool uuid(struct bytes value, bool swapped, GString *out)
{
    static const uint8_t order[16] = {4, 5, 6, 7, 2, 3, 0, 1, 8, 9, 10, 11, 12, 13, 14, 15};
    uint8_t bytes[16];
    if (value.size == 36) /* already text */
        text_add(out, value);
    if (value.size != sizeof bytes)
        return value.size == 36;
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = value.data[swapped ? order[i] : i];
    text_add_uuid(out, bytes);
    return true;
}

/* With the sign of the value, as in SQL, and for any number of digits. */
static bool mod(struct bytes value, uint64_t divisor, GString *out)
{
    size_t negative = value.size && value.data[0] == '-';
    uint64_t rest = 0;
    for (size_t i = negative; i < value.size; i++) {
        if (!g_ascii_isdigit(value.data[i]))
            return false;
        rest = (rest * 10 + value.data[i] - '0') % divisor;
    }
    text_add_signed(out, negative ? -(int64_t)rest : (int64_t)rest);
    return value.size > negative;
}

static bool date(const char *value, const char *format, GString *out)
{
    int parts[6] = {0}, count = 0;
    for (char *at = (char *)value; count < 6 && g_ascii_isdigit(*at); at += *at != '\0') {
        long part = strtol(at, &at, 10);
        parts[count++] = (int)MIN(part, 9999);
    }
    struct tm time = {.tm_year = parts[0] - 1900,
                      .tm_mon = parts[1] - 1,
                      .tm_mday = parts[2],
                      .tm_hour = parts[3],
                      .tm_min = parts[4],
                      .tm_sec = parts[5]};
    if (count < 3 || value[4] != '-' || parts[1] > 12)
        return false;
    struct tm whole = time; /* for the weekday; a zero date must keep its zeros */
    timegm(&whole);
    time.tm_wday = whole.tm_wday;
    time.tm_yday = whole.tm_yday;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    char *at = text_grow(out, MAX_DATE_BYTES);
    out->len -= MAX_DATE_BYTES - strftime(at, MAX_DATE_BYTES, format, &time);
#pragma GCC diagnostic pop
    return true;
}

static bool is_true(const char *value)
{
    return value[strspn(value, "0.-")] && g_ascii_strcasecmp(value, "false") != 0;
}

/* `value` ends in a NUL that its size does not count. */
static enum value_state known_apply(const struct filter *filter, struct bytes value, struct workspace *workspace)
{
    GString *out = workspace->result;
    switch (filter->kind) {
    case FILTER_LOWER:
    case FILTER_UPPER:
        case_change(value, filter->kind == FILTER_UPPER, out);
        return VALUE_KNOWN;
    case FILTER_REPLACE:
        replace(value, text_from(arg(filter, 0), 0), text_from(arg(filter, 1), 0), out);
        return out->len <= 2 * value.size + MAX_KEY_BYTES ? VALUE_KNOWN : VALUE_UNKNOWN;
    case FILTER_HEX:
        text_add_hex(out, value);
        return VALUE_KNOWN;
    case FILTER_UUID:
        return uuid(value, filter->number, out) ? VALUE_KNOWN : VALUE_NULL;
    case FILTER_PAD: {
        char fill = arg(filter, 1)->str[0];
        size_t sign = value.data[0] == '-' && fill == '0'; /* zeros go behind it, as printf has them */
        text_add(out, value);
        text_pad(out, sign, filter->number - sign, fill);
        return VALUE_KNOWN;
    }
    case FILTER_MOD:
        return mod(value, filter->number, out) ? VALUE_KNOWN : VALUE_NULL;
    case FILTER_DATE:
        return date((const char *)value.data, arg(filter, 0)->str, out) ? VALUE_KNOWN : VALUE_NULL;
    case FILTER_JSON:
        return json_text_extract(value, filter->path, out);
    case FILTER_BOOL:
        text_add(out, text_from(arg(filter, !is_true((const char *)value.data)), 0));
        return VALUE_KNOWN;
    default:
        return hash(filter->kind, value, workspace);
    }
}

enum value_state filter_apply(const struct filter *filter, enum value_state state, GString *text, size_t start)
{
    if (filter->kind == FILTER_DEFAULT && state == VALUE_NULL) {
        text->len = start;
        text_add(text, text_from(arg(filter, 0), 0));
        return VALUE_KNOWN;
    }
    if (filter->kind == FILTER_DEFAULT || state != VALUE_KNOWN)
        return state;
    struct workspace *workspace = workspace_get();
    workspace->result->len = 0;
    text_end(text);
    state = known_apply(filter, text_from(text, start), workspace);
    text->len = start;
    text_add(text, text_from(workspace->result, 0));
    return state;
}

static void date_reshape(const char *format, GString *regex)
{
    for (const char *at = format; *at; at++) {
        if (*at != '%' || !at[1])
            regex_add_literal(regex, bytes_of(at, 1));
        else if (*(at += 1 + strspn(at + 1, "0123456789-")) == '\0')
            break;
        else if (strchr("CdGgHIjMmSsUuVWwYy", *at))
            g_string_append(regex, "[0-9]+");
        else
            g_string_append(regex, *at == 'F' ? "[0-9-]+" : ".+");
    }
}

void filter_reshape(const struct filter *filter, GString *regex)
{
    static const char *const fixed[] = {[FILTER_MD5] = "[0-9a-f]{32}",
                                        [FILTER_SHA1] = "[0-9a-f]{40}",
                                        [FILTER_SHA256] = "[0-9a-f]{64}",
                                        [FILTER_HEX] = "[0-9a-f]*",
                                        [FILTER_MOD] = "-?[0-9]+",
                                        [FILTER_JSON] = FREE_TEXT,
                                        [FILTER_UUID] = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}",
                                        [FILTER_BOOL] = NULL};
    g_autofree char *before = g_strdup(regex->str);
    g_string_assign(regex, fixed[filter->kind] ? fixed[filter->kind] : "");
    if (filter->kind == FILTER_LOWER || filter->kind == FILTER_UPPER) {
        g_string_printf(regex, "(?i:%s)", before);
    } else if (filter->kind == FILTER_REPLACE) {
        /* Once its colons are replaced, a key with one is no near miss, so that is not spelled as FREE_TEXT. */
        g_autoptr(GString) free = g_string_new(before);
        g_string_replace(free, FREE_TEXT, "", 0);
        g_string_replace(free, "(?:", "", 0);
        g_string_replace(free, "(?i:", "", 0);
        bool strips = g_str_equal(arg(filter, 0)->str, ":");
        bool colons = strchr(arg(filter, 1)->str, ':') || (!strips && strchr(free->str, ':'));
        g_string_assign(regex, colons ? ANY_TEXT : strips ? "[^:]{0,}" : FREE_TEXT);
    } else if (filter->kind == FILTER_PAD) {
        g_string_printf(regex, "-?\\x%02x*(?:%s)", (uint8_t)arg(filter, 1)->str[0], before);
    } else if (filter->kind == FILTER_DATE) {
        date_reshape(arg(filter, 0)->str, regex);
    } else if (filter->kind == FILTER_DEFAULT || filter->kind == FILTER_BOOL) {
        g_string_append(regex, "(?:");
        regex_add_literal(regex, text_from(arg(filter, 0), 0));
        g_string_append_c(regex, '|');
        if (filter->kind == FILTER_BOOL)
            regex_add_literal(regex, text_from(arg(filter, 1), 0));
        g_string_append_printf(regex, "%s)", filter->kind == FILTER_DEFAULT ? before : "");
    }
}
