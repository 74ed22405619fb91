#include "invalidator/rules/filter.h"

#include "cdc/value/json_text.h"
#include "invalidator/ops/op.h"
#include "invalidator/rules/shape.h"

#include <openssl/evp.h>
#include <time.h>

enum { MAX_PAD = 1000, MAX_DATE_BYTES = 256, MAX_SHAPE_BYTES = 8192 };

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

/* What one code of strftime prints in the C locale; NULL for a code that it does not know. A zero date's month is ?. */
static const char *code_shape(char code)
{
    static const char *const shapes[][2] = {
        {"CdGgHIjMmSUuVWwYy", "-?[0-9]+"},
        {"ekl", " ?[0-9]+"},
        {"sz", "[ +-]*[0-9]+"},
        {"a", "Sun|Mon|Tue|Wed|Thu|Fri|Sat"},
        {"A", "(?:Sun|Mon|Tues|Wednes|Thurs|Fri|Satur)day"},
        {"bh", "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec|\\x3f"},
        {"B", "January|February|March|April|May|June|July|August|September|October|November|December|\\x3f"},
        {"c", "[A-Za-z]{3} [A-Za-z?]{1,3} +[0-9]+ [0-9]+:[0-9]+:[0-9]+ [0-9]+"},
        {"Dx", "[0-9]+/[0-9]+/[0-9]+"},
        {"F", "[0-9]+-[0-9]+-[0-9]+"},
        {"TX", "[0-9]+:[0-9]+:[0-9]+"},
        {"R", "[0-9]+:[0-9]+"},
        {"r", "[0-9]+:[0-9]+:[0-9]+ [AP]M"},
        {"p", "[AP]M"},
        {"P", "[ap]m"},
        {"Z", "|[A-Z][A-Za-z]{2,5}|[+-][0-9]+"},
        {"n", "\\x0a"},
        {"t", "\\x09"},
        {"%", "%"},
    };
    for (size_t i = 0; code && i < G_N_ELEMENTS(shapes); i++)
        if (strchr(shapes[i][0], code))
            return shapes[i][1];
    return NULL;
}

static void date_reshape(const char *format, GString *regex)
{
    for (const char *at = format; *at;) {
        if (*at != '%') {
            regex_add_literal(regex, bytes_of(at++, 1));
            continue;
        }
        const char *code = at + 1 + strspn(at + 1, "_-^#0123456789");
        code += *code == 'E' || *code == 'O';
        const char *shape = code_shape(*code), *end = code + (*code != '\0');
        if (shape && code == at + 1) {
            g_string_append_printf(regex, "(?:%s)", shape);
        } else { /* flags pad it or change its case, and what strftime cannot read it copies */
            g_string_append_printf(regex, "[ 0]*(?i:%s%s", shape ? shape : "", shape ? "|" : "");
            regex_add_literal(regex, bytes_of(at, (size_t)(end - at)));
            g_string_append_c(regex, ')');
        }
        at = end;
    }
}

/* Of the first element of one of our regexes: the opening of a group, a count, a class, an escape or a sign. */
static size_t element_size(const char *at)
{
    if (*at == '\\')
        return at[1] == 'x' ? 4 : 2;
    const char *ends = *at == '(' ? ":>" : *at == '[' ? "]" : *at == '{' ? "}" : NULL;
    return 1 + (ends ? strcspn(at, ends) : 0);
}

/* The one byte that an element stands for, or -1. */
static int element_byte(struct bytes element)
{
    const char *at = (const char *)element.data;
    if (*at == '\\')
        return at[1] == 'x'             ? g_ascii_xdigit_value(at[2]) * 16 + g_ascii_xdigit_value(at[3])
               : g_ascii_isalnum(at[1]) ? -1
                                        : at[1];
    return strchr("[.", *at) ? -1 : *at;
}

/* In either letter case, since lower or upper may have come before. */
static bool element_takes_any(struct bytes element, struct bytes text)
{
    int byte = element_byte(element);
    g_autoptr(KeyRegex) class = byte < 0 ? key_regex_new(element, false, NULL) : NULL;
    for (size_t i = 0; i < text.size; i++) {
        const char cases[] = {g_ascii_tolower((char)text.data[i]), g_ascii_toupper((char)text.data[i])};
        for (size_t j = 0; j < sizeof cases; j++)
            if (byte == (uint8_t)cases[j] || key_regex_test(class, bytes_of(&cases[j], 1)) == MATCH_YES)
                return true;
    }
    return false;
}

/* Widens only the elements that could hold a byte of `old`. */
static void replace_reshape(const char *at, struct bytes old, struct bytes new, GString *regex)
{
    /* Once its colons are replaced, a key with one is no near miss, so that is not spelled as FREE_TEXT. */
    bool strips = bytes_equal(old, bytes_of_string(":"));
    const char *free_text = memchr(new.data, ':', new.size) ? ANY_TEXT : strips ? "[^:]{0,}" : FREE_TEXT;
    while (*at && regex->len <= MAX_SHAPE_BYTES) {
        bool is_free = g_str_has_prefix(at, FREE_TEXT);
        struct bytes element = bytes_of(at, is_free ? strlen(FREE_TEXT) : element_size(at));
        at += element.size;
        if (is_free) {
            g_string_append(regex, free_text);
        } else if (strchr("(){|*+?", element.data[0]) || !element_takes_any(element, old)) {
            text_add(regex, element);
        } else if (old.size == 1 && element_byte(element) == old.data[0] && !g_ascii_isalpha(old.data[0])) {
            regex_add_literal(g_string_append(regex, "(?:"), new);
            g_string_append_c(regex, ')');
        } else {
            text_add(g_string_append(regex, "(?>"), element);
            for (size_t i = 0; i < new.size; i++)
                regex_add_literal(g_string_append_c(regex, '|'), bytes_of(new.data + i, 1));
            bool keeps_length = old.size == 1 && new.size == 1;
            g_string_append(regex, keeps_length ? ")" : ")*");
            if (!keeps_length && *at && strchr("{*+?", *at))
                at += element_size(at);
        }
    }
    if (regex->len > MAX_SHAPE_BYTES)
        g_string_assign(regex, ANY_TEXT);
    text_end(regex);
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
        replace_reshape(before, text_from(arg(filter, 0), 0), text_from(arg(filter, 1), 0), regex);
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
