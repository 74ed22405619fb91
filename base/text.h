#pragma once

/* Appends to a GString without a call or an allocation in the usual case, and text for people to read. */

#include "base/cursor.h"

#include <glib.h>

/* Makes room and returns where the new bytes go. Like the appends below, it leaves the string without its NUL. */
static HOT char *text_grow(GString *text, size_t size)
{
    size_t length = text->len;
    if (G_UNLIKELY(length + size >= text->allocated_len))
        g_string_set_size(text, length + size);
    text->len = length + size;
    return text->str + length;
}

static HOT void text_add(GString *text, struct bytes bytes)
{
    bytes_copy(text_grow(text, bytes.size), bytes);
}

static inline void text_add_char(GString *text, char c)
{
    *text_grow(text, 1) = c;
}

static inline struct bytes text_from(const GString *text, size_t start)
{
    return bytes_of(text->str + start, text->len - start);
}

/* Ends the string with a NUL and returns it. */
static inline char *text_end(GString *text)
{
    text->str[text->len] = '\0';
    return text->str;
}

static inline void bytes_append_le(GByteArray *out, uint64_t value, guint size)
{
    value = htole64(value);
    g_byte_array_append(out, (const uint8_t *)&value, size);
}

/* In decimal, with leading zeros up to `width`. */
void text_add_number(GString *text, uint64_t number, size_t width);
void text_add_signed(GString *text, int64_t number);
void text_add_hex(GString *text, struct bytes bytes);
void text_add_uuid(GString *text, const uint8_t uuid[16]);
/* Pads what follows `start` on its left, up to `width` bytes. */
void text_pad(GString *text, size_t start, size_t width, char fill);
/* Safe for one line of a terminal: control characters, invalid UTF-8 and backslashes become escapes. */
void text_add_printable(GString *text, struct bytes bytes);
char *text_printable(struct bytes bytes);
/* For a message with parts from servers or users, which must not start a line or steer a terminal. */
char *text_one_line(const char *raw);
/* But for letter case, beyond ASCII too. */
bool text_equal_caseless(const char *a, const char *b);
/* Whether all of it is a number that starts with a digit or a minus and one. */
bool text_is_number(const char *text, long double *number);
void text_free(void *text);

/* For a GHashTable whose keys start with a struct bytes. */
guint bytes_table_hash(const void *bytes);
gboolean bytes_table_equal(const void *a, const void *b);

/* `; did you mean "x"?` for the nearest of the names, or else a list of them. */
char *text_suggest(const char *wrong, const GPtrArray *names);
