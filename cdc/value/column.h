#pragma once

/* All that decides how a column's bytes are stepped over and printed. */

#include "cdc/value/charset.h"

/* As a table map gives them. */
enum column_type {
    TYPE_TINY = 1,
    TYPE_SHORT = 2,
    TYPE_LONG = 3,
    TYPE_FLOAT = 4,
    TYPE_DOUBLE = 5,
    TYPE_NULL = 6,
    TYPE_OLD_TIMESTAMP = 7,
    TYPE_LONGLONG = 8,
    TYPE_INT24 = 9,
    TYPE_DATE = 10,
    TYPE_OLD_TIME = 11,
    TYPE_OLD_DATETIME = 12,
    TYPE_YEAR = 13,
    TYPE_VARCHAR = 15,
    TYPE_BIT = 16,
    TYPE_TIMESTAMP = 17,
    TYPE_DATETIME = 18,
    TYPE_TIME = 19,
    TYPE_COMPRESSED_BLOB = 140,
    TYPE_COMPRESSED_VARCHAR = 141,
    TYPE_VECTOR = 242,
    TYPE_JSON = 245,
    TYPE_DECIMAL = 246,
    TYPE_ENUM = 247,
    TYPE_SET = 248,
    TYPE_BLOB = 252,
    TYPE_STRING = 254,
    TYPE_GEOMETRY = 255,
};

/* MariaDB's types that the log shows as BINARY(n). */
enum column_form { FORM_PLAIN, FORM_UUID, FORM_INET4, FORM_INET6 };

enum { FREE_SCALE = 255 };

struct zone;

struct column {
    const char *name; /* interned; NULL if not known */
    uint8_t type, form;
    uint8_t precision, scale; /* scale: of DECIMAL, of seconds, or of FLOAT(M,D), else FREE_SCALE */
    uint8_t zerofill;         /* the width to pad to */
    bool is_unsigned, generated;
    uint16_t length; /* of CHAR and BINARY, in bytes */
    const struct charset *charset;
    GPtrArray *labels; /* of ENUM and SET: GBytes in UTF-8, or NULL where one is not known */

    /* Filled in for the columns that someone has marked as printed. A value that needs one and lacks it is unknown. */
    bool printed, compared; /* the latter: someone asks only whether it changed */
    const struct charmap *charmap;
    const struct zone *zone;
    bool json_57; /* MySQL 5.7 prints 3.0 as 3, and the line breaks of base64 unescaped */
};

/* Reads information_schema's COLUMN_TYPE, such as "int(5) unsigned zerofill". An unknown type has type 0. */
void column_parse(struct column *column, const char *name, const char *type, const char *charset);
void column_clear(struct column *column);
GPtrArray *column_labels_new(void);
/* The labels of an ENUM or SET type as it shows them, where a ? may stand for another character. */
GPtrArray *column_shown_labels(const char *type);
/* BINARY(n), which reads with zero bytes up to its length. */
bool column_is_padded(const struct column *column);
/* Whether a value that a foreign key carries from the one to the other reads the same there. */
bool column_prints_alike(const struct column *logged, const struct column *declared);
bool column_is_exact_number(const struct column *column);
/* Whether a value always equals what it prints as. A float is rounded, and a local time can occur twice. */
bool column_is_comparable(const struct column *column);
/* Whether a logged column can be this declared one. */
bool column_fits(const struct column *logged, const struct column *declared);

static inline bool column_type_is_integer(uint8_t type)
{
    return type == TYPE_TINY || type == TYPE_SHORT || type == TYPE_INT24 || type == TYPE_LONG || type == TYPE_LONGLONG;
}
