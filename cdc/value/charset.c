#include "cdc/value/charset.h"

#include "base/text.h"

static const struct charset CHARSETS[] = {
    {"binary", CHARSET_AS_IS, "63", NULL, 0},
    {"swe7", CHARSET_MAPPED, "10 82", NULL, 1},
    {"utf8mb4", CHARSET_AS_IS, "45-46 224-247 255-323 608-610 2304-2559", NULL, 0},
    {"utf8mb3", CHARSET_AS_IS, "33 76 83 192-215 223 576-578 2048-2303", NULL, 0},
    {"ascii", CHARSET_MAPPED, "11 65", NULL, 1},
    {"latin1", CHARSET_LATIN1, "5 8 15 31 47-49 94", NULL, 0},
    {"ucs2", CHARSET_ICONV, "35 90 128-151 159 640-642 2560-2815", "UCS-2BE", 0},
    {"utf16", CHARSET_ICONV, "54-55 101-124 672-674 2816-3071", "UTF-16BE", 0},
    {"utf16le", CHARSET_ICONV, "56 62", "UTF-16LE", 0},
    {"utf32", CHARSET_ICONV, "60-61 160-183 736-738 3072-3327", "UTF-32BE", 0},
    {"gb18030", CHARSET_MAPPED, "248-250", "GB18030", 2}, /* iconv does its four-byte characters */
    {"big5", CHARSET_MAPPED, "1 84", NULL, 2},
    {"cp932", CHARSET_MAPPED, "95-96", NULL, 2},
    {"euckr", CHARSET_MAPPED, "19 85", NULL, 2},
    {"gb2312", CHARSET_MAPPED, "24 86", NULL, 2},
    {"gbk", CHARSET_MAPPED, "28 87", NULL, 2},
    {"sjis", CHARSET_MAPPED, "13 88", NULL, 2},
    {"eucjpms", CHARSET_MAPPED, "97-98", NULL, 3},
    {"ujis", CHARSET_MAPPED, "12 91", NULL, 3},
    {"armscii8", CHARSET_MAPPED, "32 64", NULL, 1},
    {"cp1250", CHARSET_MAPPED, "26 34 44 66 99", NULL, 1},
    {"cp1251", CHARSET_MAPPED, "14 23 50-52", NULL, 1},
    {"cp1256", CHARSET_MAPPED, "57 67", NULL, 1},
    {"cp1257", CHARSET_MAPPED, "29 58-59", NULL, 1},
    {"cp850", CHARSET_MAPPED, "4 80", NULL, 1},
    {"cp852", CHARSET_MAPPED, "40 81", NULL, 1},
    {"cp866", CHARSET_MAPPED, "36 68", NULL, 1},
    {"dec8", CHARSET_MAPPED, "3 69", NULL, 1},
    {"geostd8", CHARSET_MAPPED, "92-93", NULL, 1},
    {"greek", CHARSET_MAPPED, "25 70", NULL, 1},
    {"hebrew", CHARSET_MAPPED, "16 71", NULL, 1},
    {"hp8", CHARSET_MAPPED, "6 72", NULL, 1},
    {"keybcs2", CHARSET_MAPPED, "37 73", NULL, 1},
    {"koi8r", CHARSET_MAPPED, "7 74", NULL, 1},
    {"koi8u", CHARSET_MAPPED, "22 75", NULL, 1},
    {"latin2", CHARSET_MAPPED, "2 9 21 27 77", NULL, 1},
    {"latin5", CHARSET_MAPPED, "30 78", NULL, 1},
    {"latin7", CHARSET_MAPPED, "20 41-42 79", NULL, 1},
    {"macce", CHARSET_MAPPED, "38 43", NULL, 1},
    {"macroman", CHARSET_MAPPED, "39 53", NULL, 1},
    {"tis620", CHARSET_MAPPED, "18 89", NULL, 1},
};

static const struct charset *const BINARY = &CHARSETS[0], *const SWE7 = &CHARSETS[1];

const struct charset *charset_by_name(const char *name)
{
    if (g_str_equal(name, "utf8"))
        name = "utf8mb3";
    for (size_t i = 0; i < G_N_ELEMENTS(CHARSETS); i++)
        if (g_str_equal(CHARSETS[i].name, name))
            return &CHARSETS[i];
    return NULL;
}

const struct charset *charset_by_collation(unsigned id)
{
    if (id >= 1024 && id < 2048) /* MariaDB's NO PAD twins */
        id -= 1024;
    for (size_t i = 0; i < G_N_ELEMENTS(CHARSETS); i++) {
        for (char *at = (char *)CHARSETS[i].collations; *at;) {
            unsigned long first = strtoul(at, &at, 10), last = *at == '-' ? strtoul(at + 1, &at, 10) : first;
            if (id >= first && id <= last)
                return &CHARSETS[i];
        }
    }
    return NULL;
}

bool charset_is_binary(const struct charset *charset)
{
    return charset == BINARY;
}

static void code_point_add(GString *out, gunichar c)
{
    if (c < 0x80) {
        text_add_char(out, (char)c);
        return;
    }
    char *at = text_grow(out, 4);
    out->len -= 4 - (size_t)g_unichar_to_utf8(c, at);
}

/* Opening a converter costs more than most values do, so each thread keeps the one that it used last. */
struct converter {
    const struct charset *charset;
    GIConv iconv;
};

static void converter_free(void *pointer)
{
    g_iconv_close(((struct converter *)pointer)->iconv);
    g_free(pointer);
}

static bool iconv_decode(const struct charset *charset, struct bytes text, GString *out)
{
    static GPrivate recent = G_PRIVATE_INIT(converter_free);
    struct converter *converter = g_private_get(&recent);
    if (!converter || converter->charset != charset) {
        GIConv iconv = g_iconv_open("UTF-8", charset->iconv_name);
        if ((intptr_t)iconv == -1)
            return false;
        converter = g_memdup2(&(struct converter){charset, iconv}, sizeof *converter);
        g_private_replace(&recent, converter);
    }
    gsize left = text.size, room = 2 * text.size;
    char *from = (char *)text.data, *to = text_grow(out, room);
    g_iconv(converter->iconv, &from, &left, &to, &room);
    out->len -= room;
    return left == 0;
}

static void latin1_decode(struct bytes text, GString *out)
{
    static const uint16_t from_0x80[32] = {0x20ac, 0x81,   0x201a, 0x192,  0x201e, 0x2026, 0x2020, 0x2021,
                                           0x2c6,  0x2030, 0x160,  0x2039, 0x152,  0x8d,   0x17d,  0x8f,
                                           0x90,   0x2018, 0x2019, 0x201c, 0x201d, 0x2022, 0x2013, 0x2014,
                                           0x2dc,  0x2122, 0x161,  0x203a, 0x153,  0x9d,   0x17e,  0x178};
    for (size_t i = 0; i < text.size; i++)
        code_point_add(out, text.data[i] >> 5 == 4 ? from_0x80[text.data[i] & 31] : text.data[i]);
}

/* Two runs of GB18030 that glibc's iconv refuses. Servers still have them. */
static bool four_bytes_decode(const struct charset *charset, const uint8_t *at, GString *out)
{
    static const struct {
        unsigned first, count;
        gunichar code_point;
    } runs[] = {{19057, 8, 0x9fb4}, {39076, 10, 0xfe10}};
    unsigned index = (((at[0] - 0x81U) * 10 + at[1] - '0') * 126 + at[2] - 0x81) * 10 + at[3] - '0';
    for (size_t i = 0; i < G_N_ELEMENTS(runs); i++) {
        if (index - runs[i].first < runs[i].count) {
            code_point_add(out, runs[i].code_point + index - runs[i].first);
            return true;
        }
    }
    return iconv_decode(charset, bytes_of(at, 4), out);
}

static bool mapped_decode(const struct charset *charset, const struct charmap *map, struct bytes text, GString *out)
{
    for (const uint8_t *at = text.data, *end = at + text.size; at < end;) {
        size_t left = (size_t)(end - at), size = 1;
        gunichar c = map->single[*at];
        if (!c && *at) {
            size = charset->max_bytes == 3 && *at == 0x8f ? 3 : 2;
            if (left < size)
                return false;
            c = size == 3 ? map->triple[at[1] << 8 | at[2]] : map->pair[at[0] << 8 | at[1]];
        }
        bool mapped = c || !*at;
        if (mapped)
            code_point_add(out, c);
        else if (!charset->iconv_name || left < 4 || !four_bytes_decode(charset, at, out))
            return false;
        at += mapped ? size : 4;
    }
    return true;
}

bool charset_decode(const struct charset *charset, const struct charmap *map, struct bytes text, GString *out)
{
    /* Most text is ASCII, which all of these but the Swedish one leave as it is. */
    bool plain =
        charset->form == CHARSET_AS_IS || (charset->form != CHARSET_ICONV && charset != SWE7 && bytes_are_ascii(text));
    switch (plain ? CHARSET_AS_IS : charset->form) {
    case CHARSET_AS_IS:
        text_add(out, text);
        return true;
    case CHARSET_LATIN1:
        latin1_decode(text, out);
        return true;
    case CHARSET_ICONV:
        return iconv_decode(charset, text, out);
    default:
        return map && mapped_decode(charset, map, text, out);
    }
}
