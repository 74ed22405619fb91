#pragma once

/* A server's character sets, and their text as UTF-8. */

#include "base/cursor.h"

#include <glib.h>

enum charset_form {
    CHARSET_AS_IS,  /* UTF-8 and binary */
    CHARSET_ICONV,  /* the other encodings of Unicode */
    CHARSET_LATIN1, /* Windows-1252, with its five holes filled */
    CHARSET_MAPPED, /* the server's tables differ from everyone else's, so they come from the server */
};

struct charset {
    const char *name;
    enum charset_form form;
    const char *collations; /* ids and ranges of them */
    const char *iconv_name;
    unsigned max_bytes; /* of a mapped character */
};

/* Code points by one or two bytes, or by the two after 0x8f; 0 where there is no such character. */
struct charmap {
    uint16_t single[256], pair[65536], triple[65536];
};

/* NULL if unknown. */
const struct charset *charset_by_name(const char *name);
const struct charset *charset_by_collation(unsigned id);
bool charset_is_binary(const struct charset *charset);
/* Appends. Without its map, a mapped set can decode only ASCII. */
bool charset_decode(const struct charset *charset, const struct charmap *map, struct bytes text, GString *out);
