#pragma once

#include "base/hot.h"

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Bytes that someone else owns. */
struct bytes {
    const uint8_t *data;
    size_t size;
};

/* Reads bytes from the wire. A read past the end yields zero or nothing and sets `bad`, so check once, at the end. */
struct cursor {
    const uint8_t *at, *end;
    bool bad;
};

static inline struct bytes bytes_of(const void *data, size_t size)
{
    return (struct bytes){data, size};
}

static inline struct bytes bytes_of_string(const char *text)
{
    return bytes_of(text, strlen(text));
}

static inline bool bytes_equal(struct bytes a, struct bytes b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

/* Keys are made of short pieces, for which two overlapping moves are quicker than a call. */
static HOT void bytes_copy(void *to, struct bytes from)
{
    uint8_t *out = to;
    size_t size = from.size;
    if (size > 32) {
        memcpy(out, from.data, size);
    } else if (size >= 16) {
        memcpy(out, from.data, 16);
        memcpy(out + size - 16, from.data + size - 16, 16);
    } else if (size >= 8) {
        memcpy(out, from.data, 8);
        memcpy(out + size - 8, from.data + size - 8, 8);
    } else if (size >= 4) {
        memcpy(out, from.data, 4);
        memcpy(out + size - 4, from.data + size - 4, 4);
    } else if (size) {
        out[0] = from.data[0];
        out[size / 2] = from.data[size / 2];
        out[size - 1] = from.data[size - 1];
    }
}

static inline bool bytes_start_with(struct bytes whole, struct bytes start)
{
    return whole.size >= start.size && bytes_equal(bytes_of(whole.data, start.size), start);
}

static inline bool bytes_are_ascii(struct bytes bytes)
{
    uint8_t all = 0;
    for (size_t i = 0; i < bytes.size; i++)
        all |= bytes.data[i];
    return all < 0x80;
}

static inline bool bytes_bit(const uint8_t *bitmap, size_t index)
{
    return bitmap[index / 8] >> (index % 8) & 1;
}

static inline struct cursor cursor_over(struct bytes bytes)
{
    if (!bytes.data)
        bytes = bytes_of_string("");
    return (struct cursor){bytes.data, bytes.data + bytes.size, false};
}

static inline size_t cursor_left(const struct cursor *c)
{
    return (size_t)(c->end - c->at);
}

static HOT struct bytes cursor_take(struct cursor *c, uint64_t size)
{
    if (__builtin_expect(size > cursor_left(c), 0)) {
        c->bad = true;
        c->at = c->end;
        return bytes_of(c->end, 0);
    }
    c->at += size;
    return bytes_of(c->at - size, size);
}

static inline struct bytes cursor_rest(struct cursor *c)
{
    return cursor_take(c, cursor_left(c));
}

/* A little-endian integer of up to 8 bytes. */
static HOT uint64_t cursor_le(struct cursor *c, size_t size)
{
    uint64_t value = 0;
    if (cursor_left(c) >= 8 && size - 1 < 8) { /* one load instead of a loop */
        memcpy(&value, c->at, 8);
        c->at += size;
        return le64toh(value) & (UINT64_MAX >> (64 - 8 * size));
    }
    struct bytes bytes = cursor_take(c, size);
    for (size_t i = bytes.size; i-- > 0;)
        value = value << 8 | bytes.data[i];
    return value;
}

static inline uint64_t cursor_be(struct cursor *c, size_t size)
{
    struct bytes bytes = cursor_take(c, size);
    uint64_t value = 0;
    for (size_t i = 0; i < bytes.size; i++)
        value = value << 8 | bytes.data[i];
    return value;
}

static inline uint8_t cursor_byte(struct cursor *c)
{
    return (uint8_t)cursor_be(c, 1);
}

/* An integer whose first byte is its value, or 252, 253 or 254 before 2, 3 or 8 bytes. */
static inline uint64_t cursor_packed(struct cursor *c)
{
    uint8_t first = cursor_byte(c);
    return first < 252 ? first : cursor_le(c, first == 252 ? 2 : first == 253 ? 3 : 8);
}

/* Quick, and not for secrets. */
static inline uint64_t bytes_hash(struct bytes bytes)
{
    const uint64_t odd = 0x9e3779b97f4a7c15;
    uint64_t hash = bytes.size, word = 0;
    for (size_t i = 0; i + 8 < bytes.size; i += 8) {
        memcpy(&word, bytes.data + i, 8);
        hash = (hash ^ word) * odd;
        hash ^= hash >> 32;
    }
    struct cursor last = cursor_over(bytes);
    if (bytes.size >= 8)
        memcpy(&word, bytes.data + bytes.size - 8, 8);
    hash = (hash ^ (bytes.size >= 8 ? word : cursor_le(&last, bytes.size))) * odd;
    hash = (hash ^ hash >> 32) * odd;
    return hash ^ hash >> 32;
}

static inline int64_t sign_extend(uint64_t value, size_t size)
{
    uint64_t sign = (uint64_t)1 << ((8 * size - 1) & 63);
    return (int64_t)((value ^ sign) - sign);
}
