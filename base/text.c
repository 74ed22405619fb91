#include "base/text.h"

void text_add_number(GString *text, uint64_t number, size_t width)
{
    static const char pairs[] =
        "00010203040506070809101112131415161718192021222324252627282930313233343536373839404142434445464748495051525354"
        "555657585960616263646566676869707172737475767778798081828384858687888990919293949596979899";
    size_t digits = 1;
    for (uint64_t limit = 10; digits < 20 && number >= limit; limit *= 10)
        digits++;
    digits = MAX(digits, width);
    char *at = text_grow(text, digits);
    for (; digits >= 2; number /= 100)
        memcpy(at + (digits -= 2), pairs + 2 * (number % 100), 2);
    if (digits)
        *at = (char)('0' + number);
}

void text_add_signed(GString *text, int64_t number)
{
    if (number < 0)
        text_add_char(text, '-');
    text_add_number(text, number < 0 ? -(uint64_t)number : (uint64_t)number, 0);
}

void text_add_hex(GString *text, struct bytes bytes)
{
    static const char digits[] = "0123456789abcdef";
    char *at = text_grow(text, 2 * bytes.size);
    for (size_t i = 0; i < bytes.size; i++) {
        *at++ = digits[bytes.data[i] >> 4];
        *at++ = digits[bytes.data[i] & 15];
    }
}

void text_add_uuid(GString *text, const uint8_t uuid[16])
{
    static const size_t ends[] = {0, 4, 6, 8, 10, 16};
    for (size_t i = 1; i < G_N_ELEMENTS(ends); i++) {
        if (i > 1)
            text_add_char(text, '-');
        text_add_hex(text, bytes_of(uuid + ends[i - 1], ends[i] - ends[i - 1]));
    }
}

void text_pad(GString *text, size_t start, size_t width, char fill)
{
    size_t size = text->len - start;
    if (size >= width)
        return;
    text_grow(text, width - size);
    memmove(text->str + start + width - size, text->str + start, size);
    memset(text->str + start, fill, width - size);
}

/* YAML also ends a line at U+2028 and U+2029, and refuses U+FFFE and U+FFFF. */
static bool is_unprintable(gunichar c)
{
    return g_unichar_iscntrl(c) || c == 0x2028 || c == 0x2029 || c == 0xfffe || c == 0xffff;
}

void text_add_printable(GString *text, struct bytes bytes)
{
    for (size_t i = 0; i < bytes.size;) {
        size_t plain = i;
        while (plain < bytes.size && bytes.data[plain] >= ' ' && bytes.data[plain] < 0x7f && bytes.data[plain] != '\\')
            plain++;
        text_add(text, bytes_of(bytes.data + i, plain - i));
        if ((i = plain) == bytes.size)
            break;
        const char *at = (const char *)bytes.data + i;
        gunichar c = g_utf8_get_char_validated(at, (gssize)(bytes.size - i));
        if (c == '\\') {
            g_string_append(text, "\\\\");
            i++;
        } else if (g_unichar_validate(c) && !is_unprintable(c)) {
            g_string_append_unichar(text, c);
            i += (size_t)g_unichar_to_utf8(c, NULL);
        } else {
            g_string_append_printf(text, "\\x%02x", bytes.data[i++]);
        }
    }
    text_end(text);
}

char *text_printable(struct bytes bytes)
{
    GString *text = g_string_new(NULL);
    text_add_printable(text, bytes);
    return g_string_free(text, FALSE);
}

char *text_one_line(const char *raw)
{
    char *message = g_utf8_make_valid(raw, -1);
    for (char *at = message; *at;) {
        char *next = g_utf8_next_char(at);
        if (is_unprintable(g_utf8_get_char(at)))
            memset(at, ' ', (size_t)(next - at));
        at = next;
    }
    return message;
}

bool text_equal_caseless(const char *a, const char *b)
{
    if (!g_ascii_strcasecmp(a, b))
        return true;
    if (g_str_is_ascii(a) || g_str_is_ascii(b) || !g_utf8_validate(a, -1, NULL) || !g_utf8_validate(b, -1, NULL))
        return false;
    g_autofree char *lower_a = g_utf8_strdown(a, -1), *lower_b = g_utf8_strdown(b, -1);
    return g_str_equal(lower_a, lower_b);
}

bool text_is_number(const char *text, long double *number)
{
    if (!g_ascii_isdigit(text[text[0] == '-']))
        return false;
    char *end = NULL;
    *number = strtold(text, &end);
    return !*end;
}

void text_free(void *text)
{
    if (text)
        g_string_free(text, TRUE);
}

guint bytes_table_hash(const void *bytes)
{
    return (guint)(bytes_hash(*(const struct bytes *)bytes) >> 32);
}

gboolean bytes_table_equal(const void *a, const void *b)
{
    return bytes_equal(*(const struct bytes *)a, *(const struct bytes *)b);
}

enum { MAX_SUGGESTED_LENGTH = 130, MAX_LISTED = 20 };

static size_t edit_distance(const char *a, const char *b)
{
    size_t length = strlen(b), row[MAX_SUGGESTED_LENGTH + 1] = {0};
    if (length > MAX_SUGGESTED_LENGTH || strlen(a) > MAX_SUGGESTED_LENGTH)
        return SIZE_MAX;
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t swap = diagonal + (g_ascii_tolower(*a) != g_ascii_tolower(b[j - 1]));
            diagonal = row[j];
            row[j] = MIN(swap, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

char *text_suggest(const char *wrong, const GPtrArray *names)
{
    const char *best = NULL;
    size_t best_distance = strlen(wrong) > 3 ? 3 : 2;
    for (guint i = 0; i < names->len; i++) {
        size_t distance = edit_distance(wrong, names->pdata[i]);
        if (distance < best_distance) {
            best = names->pdata[i];
            best_distance = distance;
        }
    }
    if (best)
        return g_strdup_printf("; did you mean \"%s\"?", best);
    GString *list = g_string_new(NULL);
    for (guint i = 0; i < MIN(names->len, MAX_LISTED); i++)
        g_string_append_printf(list, "%s%s", i ? ", " : "; use one of: ", (char *)names->pdata[i]);
    if (names->len > MAX_LISTED)
        g_string_append(list, ", ...");
    return g_string_free(list, FALSE);
}
