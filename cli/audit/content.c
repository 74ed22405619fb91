#include "cli/audit/content.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

/* Frameworks put a few bytes of their own before a compressed value. */
enum { MAX_HEADER_BYTES = 24, MAX_INFLATED_BYTES = 4 * MAX_CONTENT_BYTES, MAX_PLACES = 200 };
enum { UNMISTAKABLE_BYTES = 24, EXCERPT_BYTES = 24, MAX_DIGITS = 40 };

void content_init(struct content *content)
{
    *content = (struct content){g_string_new(NULL), .ascii = true};
}

void content_clear(struct content *content)
{
    g_clear_pointer(&content->text, text_free);
}

/* Both return the size, or 0 if it is not of that format. */
static size_t zlib_inflate(struct bytes packed, uint8_t *out)
{
    z_stream stream = {
        .next_in = packed.data, .avail_in = (uInt)packed.size, .next_out = out, .avail_out = MAX_INFLATED_BYTES};
    if (inflateInit2(&stream, MAX_WBITS + 32) != Z_OK)
        return 0;
    int status = inflate(&stream, Z_FINISH);
    inflateEnd(&stream);
    return status == Z_STREAM_END || (status == Z_BUF_ERROR && !stream.avail_out) ? stream.total_out : 0;
}

static size_t zstd_inflate(struct bytes packed, uint8_t *out)
{
    size_t frame = ZSTD_findFrameCompressedSize(packed.data, packed.size);
    size_t size = ZSTD_isError(frame) ? frame : ZSTD_decompress(out, MAX_INFLATED_BYTES, packed.data, frame);
    return ZSTD_isError(size) ? 0 : size;
}

static struct bytes element_inflate(struct bytes element, uint8_t **block)
{
    for (size_t at = 0; at < MAX_HEADER_BYTES && at + 8 < element.size; at++) {
        struct bytes rest = bytes_of(element.data + at, element.size - at);
        bool zstd = bytes_start_with(rest, bytes_of_string("\x28\xb5\x2f\xfd"));
        if (!zstd && !bytes_start_with(rest, bytes_of_string("\x1f\x8b")) &&
            (rest.data[0] != 0x78 || (0x7800 + rest.data[1]) % 31))
            continue;
        *block = *block ? *block : g_malloc(MAX_INFLATED_BYTES);
        size_t size = (zstd ? zstd_inflate : zlib_inflate)(rest, *block);
        if (size)
            return bytes_of(*block, size);
    }
    return element;
}

static gunichar escape_read(struct cursor *c)
{
    struct bytes digits = cursor_take(c, 4);
    gunichar code = 0;
    for (size_t i = 0; i < digits.size; i++)
        code = code << 4 | (g_ascii_xdigit_value((char)digits.data[i]) & 15);
    return code;
}

/* Not a JSON parser, since JSON is often only a part of the value, as in a serialised HTTP response. */
static void unescaped_add(struct bytes text, GString *out)
{
    static const char letters[] = "nrtbf", meanings[] = "\n\r\t\b\f";
    for (struct cursor c = cursor_over(text); cursor_left(&c);) {
        char byte = (char)cursor_byte(&c);
        bool escaped = byte == '\\' && cursor_left(&c);
        byte = (char)(escaped ? cursor_byte(&c) : byte);
        const char *letter = escaped && byte ? strchr(letters, byte) : NULL;
        if (!escaped || byte != 'u' || cursor_left(&c) < 4) {
            text_add_char(out, (char)(letter ? meanings[letter - letters] : byte));
            continue;
        }
        gunichar code = escape_read(&c);
        if (code >> 10 == 0x36 && cursor_left(&c) >= 6 && cursor_take(&c, 2).data[1] == 'u')
            code = 0x10000 + ((code & 0x3ff) << 10 | (escape_read(&c) & 0x3ff));
        g_string_append_unichar(out, code);
    }
}

/* PHP writes NULs around the names of private properties, and is text otherwise. */
static bool is_binary(struct bytes value)
{
    for (size_t i = 0; i < value.size; i++)
        if (value.data[i] && value.data[i] < ' ' && !g_ascii_isspace(value.data[i]))
            return true;
    const char *at = (const char *)value.data, *end = at + value.size;
    while (!g_utf8_validate_len(at, (gsize)(end - at), &at))
        if (*at++)
            return true;
    return false;
}

void content_add(struct content *content, struct bytes element)
{
    g_autofree uint8_t *block = NULL;
    if (!element.data)
        return;
    element.size = MIN(element.size, MAX_CONTENT_BYTES);
    struct bytes value = element_inflate(element, &block);
    GString *text = content->text;
    size_t start = text->len;
    content->digest += bytes_hash(element);
    content->size += value.size;
    content->cut |= value.size == MAX_INFLATED_BYTES || element.size >= MAX_CONTENT_BYTES;
    content->binary |= is_binary(value);
    content->java |= bytes_start_with(value, bytes_of_string("\xac\xed"));
    content->pickle |= value.size > 2 && value.data[0] == 0x80 && value.data[value.size - 1] == '.';
    /* In quotes, an element that is just one value has the same bounds as a string in JSON. */
    text_add_char(text, '"');
    text_add(text, value);
    text_add_char(text, '"');
    if (value.size && memchr(value.data, '\\', value.size))
        unescaped_add(value, text);
    text_add_char(text, '\n');
    content->escapes |= strpbrk(text_end(text) + start, "&%\\") != NULL;
    content->ascii &= bytes_are_ascii(text_from(text, start));
}

bool content_is_number(const struct content *content)
{
    return strspn(content->text->str + 1, "-0123456789.") == content->size;
}

/* The next place after `last`, which may be NULL. A place has a byte on either side. */
static const uint8_t *place_next(const struct content *content, const uint8_t *last, struct bytes value)
{
    const uint8_t *start = (const uint8_t *)content->text->str, *from = (last ? last : start) + 1,
                  *end = start + content->text->len;
    return from + value.size < end ? memmem(from, (size_t)(end - 1 - from), value.data, value.size) : NULL;
}

/* As Java, pickle, MessagePack, CBOR, Marshal, igbinary and protobuf write it. */
static bool length_precedes(const struct content *content, const uint8_t *at, size_t size)
{
    size_t before = (size_t)(at - (const uint8_t *)content->text->str);
    uint32_t little = htole32((uint32_t)size);
    if (before >= 4 && memcmp(at - 4, &little, 4) == 0)
        return true;
    if (size > UINT8_MAX)
        return before >= 2 && ((size_t)(at[-2] << 8 | at[-1]) == size || memcmp(at - 2, &little, 2) == 0);
    if (content->java || content->pickle)
        return at[-1] == size;
    return at[-1] == size || at[-1] == size + 5 || (size < 32 && at[-1] == (0xa0 | size)) ||
           (size < 24 && at[-1] == (0x60 | size));
}

static enum presence exact_find(const struct content *content, struct bytes value)
{
    enum presence best = PRESENCE_ABSENT;
    unsigned places = 0;
    for (const uint8_t *at = NULL; (at = place_next(content, at, value));) {
        uint8_t before = at[-1], after = at[value.size];
        if ((before == after && (before == '"' || before == '\'')) || (before == '>' && after == '<') ||
            (content->binary && length_precedes(content, at, value.size)))
            return PRESENCE_WHOLE;
        if (++places == MAX_PLACES)
            return PRESENCE_UNKNOWN;
        /* In a binary format, any byte can follow a text. */
        bool bounded = content->binary ? value.size > 2 && !g_ascii_isdigit(after)
                                       : !g_ascii_isalnum(before) && !g_ascii_isalnum(after);
        best = bounded || value.size >= UNMISTAKABLE_BYTES ? PRESENCE_INSIDE : best;
    }
    return best;
}

/* HTML, or Java's own UTF-8, may spell these bytes otherwise. */
static bool may_be_respelled(const struct content *content, struct bytes value, size_t i)
{
    uint8_t byte = value.data[i];
    if (byte >= 0x80)
        return (content->ascii && content->escapes) || (content->java && memchr(value.data, 0xf0, value.size));
    return byte < ' ' || strchr("&<>\"'\\", byte) || (byte == ' ' && (i == 0 || i == value.size - 1));
}

static enum presence text_find(const struct content *content, struct bytes value)
{
    enum presence presence = exact_find(content, value);
    size_t start = 0;
    for (size_t i = 0; presence == PRESENCE_ABSENT && i <= value.size; i++) {
        if (i < value.size && !may_be_respelled(content, value, i))
            continue;
        struct bytes stretch = bytes_of(value.data + start, i - start);
        bool tag = start && value.data[start - 1] == '<'; /* which may have been stripped */
        if (stretch.size == value.size || (stretch.size && !tag && !place_next(content, NULL, stretch)))
            return PRESENCE_ABSENT;
        start = i + 1;
    }
    return presence == PRESENCE_ABSENT ? PRESENCE_UNKNOWN : presence;
}

/* 12.5 is also found as 12.50, and 12 as 12.0. */
static bool digits_find(const struct content *content, const GString *digits)
{
    bool fraction = strchr(digits->str, '.');
    for (const uint8_t *at = NULL; (at = place_next(content, at, text_from(digits, 0)));) {
        const uint8_t *after = at + digits->len;
        bool point = !fraction && after[0] == '.' && g_ascii_isdigit(after[1]);
        for (after += point; (fraction || point) && *after == '0';)
            after++;
        if (!g_ascii_isalnum(at[-1]) && at[-1] != '.' && !g_ascii_isdigit(*after))
            return true;
    }
    return false;
}

static bool integer_find(const struct content *content, uint64_t number, size_t size, bool little)
{
    uint64_t bytes = little ? htole64(number) : htobe64(number);
    return place_next(content, NULL, bytes_of((uint8_t *)&bytes + (little ? 0 : 8 - size), size));
}

static enum presence binary_number_find(const struct content *content, const char *text)
{
    double real = g_ascii_strtod(text, NULL);
    uint64_t bits = 0;
    memcpy(&bits, &real, sizeof bits);
    if (bits && (integer_find(content, bits, 8, false) || integer_find(content, bits, 8, true)))
        return PRESENCE_WHOLE;
    g_autoptr(GString) digits = g_string_new(text);
    bool decimal = g_string_replace(digits, ".", "", 1);
    int64_t number = 0;
    if (!g_ascii_string_to_signed(digits->str, 10, decimal ? 1 : INT32_MIN, INT64_MAX, &number, NULL))
        return PRESENCE_UNKNOWN;
    size_t size = (g_bit_storage((gulong)number) + 7) / 8;
    bool found = false;
    if (content->java) /* a BigDecimal has its digits as an array of bytes, after the array's length */
        found = decimal
                    ? size > 7 || integer_find(content, (uint64_t)size << 8 * size | (uint64_t)number, size + 1, false)
                    : integer_find(content, (uint64_t)number, number > INT32_MAX ? 8 : 4, false);
    else if (content->pickle && size == 1)
        found = integer_find(content, 'K' << 8 | (uint64_t)number, 2, false);
    else if (size == 1 || number < 0)
        return decimal ? PRESENCE_ABSENT : PRESENCE_UNKNOWN;
    else
        found =
            integer_find(content, (uint64_t)number, size, false) || integer_find(content, (uint64_t)number, size, true);
    return found ? PRESENCE_WHOLE : PRESENCE_ABSENT;
}

static enum presence number_find(const struct content *content, struct bytes value)
{
    if (value.size > MAX_DIGITS || memchr(value.data, 'e', value.size))
        return PRESENCE_UNKNOWN;
    g_autofree char *text = g_strndup((const char *)value.data, value.size);
    g_autoptr(GString) digits = g_string_new(text);
    size_t sign = text[0] == '-', whole = strcspn(text, ".");
    while (digits->len > whole && strchr("0.", digits->str[digits->len - 1]))
        g_string_truncate(digits, digits->len - 1);
    if (digits_find(content, digits))
        return PRESENCE_WHOLE;
    bool round = text[whole] && digits->len == whole && text[whole - 1] == '0'; /* Marshal writes 3000.0 as 3e3 */
    for (size_t at = whole; at > sign + 3; at -= 3)
        g_string_insert_c(digits, (gssize)at - 3, ',');
    if (whole > sign + 3 && digits_find(content, digits))
        return PRESENCE_WHOLE;
    /* Languages write such numbers with an exponent, or round them. */
    if (text[whole] && (whole > 7 || g_str_has_prefix(text + sign, "0.000") || value.size > 16))
        return PRESENCE_UNKNOWN;
    enum presence presence = content->binary ? binary_number_find(content, text) : PRESENCE_ABSENT;
    return presence == PRESENCE_ABSENT && round && content->binary && !content->java && !content->pickle
               ? PRESENCE_UNKNOWN
               : presence;
}

/* Without the fraction of a second, and without seconds of 00, which Java leaves out. */
static enum presence time_find(const struct content *content, struct bytes value)
{
    g_autofree char *text = g_strndup((const char *)value.data, value.size);
    if (g_str_has_prefix(text, "0000-"))
        return PRESENCE_UNKNOWN;
    size_t size = strcspn(text, ".");
    size -= size > 3 && memcmp(text + size - 3, ":00", 3) == 0 ? 3 : 0;
    return place_next(content, NULL, bytes_of(text, size)) ||
                   place_next(content, NULL, bytes_of(g_strdelimit(text, " ", 'T'), size))
               ? PRESENCE_WHOLE
               : PRESENCE_ABSENT;
}

enum presence content_find(const struct content *content, enum value_kind kind, struct bytes value)
{
    if (!value.size || kind == KIND_NONE)
        return PRESENCE_UNKNOWN;
    return (kind == KIND_TEXT ? text_find : kind == KIND_NUMBER ? number_find : time_find)(content, value);
}

bool content_has_excerpt(const struct content *content, struct bytes value, bool ellipsis)
{
    const uint8_t *at =
        value.size > EXCERPT_BYTES ? place_next(content, NULL, bytes_of(value.data, EXCERPT_BYTES)) : NULL;
    if (!at || !ellipsis)
        return at;
    const uint8_t *end = (const uint8_t *)content->text->str + content->text->len;
    for (size_t i = 0; i < value.size && at < end && *at == value.data[i]; i++)
        at++;
    struct bytes rest = bytes_of(at, MIN((size_t)(end - at), 8));
    return memmem(rest.data, rest.size, "..", 2) || memmem(rest.data, rest.size, "…", strlen("…")) ||
           memmem(rest.data, rest.size, "&hel", 4);
}
