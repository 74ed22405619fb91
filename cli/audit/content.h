/*
 * A cached value, and whether a column's value is in it. Serialisers keep text as it is and have few ways to write a
 * number, so this needs no knowledge of the application. No I/O.
 */
#pragma once

#include "base/text.h"

enum { MAX_CONTENT_BYTES = 256 << 10 };

struct content {
    GString *text;   /* inflated, and followed by a copy without JSON's escapes */
    size_t size;     /* without that copy */
    uint64_t digest; /* of the bytes as Redis has them */
    bool binary, java, pickle, ascii;
    bool escapes;  /* it has a character that starts an escape in HTML, a URL or a string */
    char type[12]; /* as Redis names it */
    bool cut;      /* only a part of it was read */
};

void content_init(struct content *content);
void content_clear(struct content *content);
bool content_is_number(const struct content *content);
/* Adds a string, or one element of a hash, list or set. */
void content_add(struct content *content, struct bytes element);

enum value_kind { KIND_NONE, KIND_TEXT, KIND_NUMBER, KIND_TIME };

enum presence {
    PRESENCE_UNKNOWN, /* it may be there in a spelling that cannot be told */
    PRESENCE_ABSENT,
    PRESENCE_INSIDE, /* as a part of a longer text */
    PRESENCE_WHOLE,
};

/* `value` is as SELECT prints it. */
enum presence content_find(const struct content *content, enum value_kind kind, struct bytes value);
/* Whether it holds the start of a long text; with `ellipsis`, one that breaks off in dots. */
bool content_has_excerpt(const struct content *content, struct bytes value, bool ellipsis);
