#include "cdc/value/column.h"

static const struct {
    const char *names;
    uint8_t type, form;
} TYPES[] = {
    {" int ", TYPE_LONG, 0},
    {" varchar varbinary ", TYPE_VARCHAR, 0},
    {" bigint ", TYPE_LONGLONG, 0},
    {" tinyint ", TYPE_TINY, 0},
    {" smallint ", TYPE_SHORT, 0},
    {" mediumint ", TYPE_INT24, 0},
    {" datetime ", TYPE_DATETIME, 0},
    {" timestamp ", TYPE_TIMESTAMP, 0},
    {" decimal ", TYPE_DECIMAL, 0},
    {" char binary ", TYPE_STRING, 0},
    {" tinytext text mediumtext longtext tinyblob blob mediumblob longblob ", TYPE_BLOB, 0},
    {" float ", TYPE_FLOAT, 0},
    {" double ", TYPE_DOUBLE, 0},
    {" bit ", TYPE_BIT, 0},
    {" year ", TYPE_YEAR, 0},
    {" date ", TYPE_DATE, 0},
    {" time ", TYPE_TIME, 0},
    {" enum ", TYPE_ENUM, 0},
    {" set ", TYPE_SET, 0},
    {" json ", TYPE_JSON, 0},
    {" vector ", TYPE_VECTOR, 0},
    {" uuid ", TYPE_STRING, FORM_UUID},
    {" inet4 ", TYPE_STRING, FORM_INET4},
    {" inet6 ", TYPE_STRING, FORM_INET6},
    {" geometry point linestring polygon multipoint multilinestring multipolygon geometrycollection geomcollection ",
     TYPE_GEOMETRY, 0},
};

GPtrArray *column_labels_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
}

/* 'a','it''s','x\\y') */
static GPtrArray *labels_parse(const char *at, bool may_lose_characters)
{
    GPtrArray *labels = column_labels_new();
    for (; *at == '\''; at += *at == ',') {
        GString *label = g_string_new(NULL);
        for (at++; *at && (*at != '\'' || *++at == '\''); at++) {
            char c = *at;
            if (c == '\\' && at[1]) {
                c = *++at;
                c = (char)(c == 'n' ? '\n' : c == 'r' ? '\r' : c == '0' ? '\0' : c == 'Z' ? '\032' : c);
            }
            g_string_append_c(label, c);
        }
        bool doubtful = may_lose_characters && memchr(label->str, '?', label->len);
        g_ptr_array_add(labels, doubtful ? NULL : g_bytes_new(label->str, label->len));
        g_string_free(label, TRUE);
    }
    return labels;
}

static void arguments_parse(struct column *column, const char *rest)
{
    char *end = (char *)rest;
    unsigned long first = *end == '(' ? strtoul(end + 1, &end, 10) : 0;
    unsigned long second = *end == ',' ? strtoul(end + 1, &end, 10) : FREE_SCALE;
    column->is_unsigned = strstr(end, "unsigned");
    column->precision = (uint8_t)first;
    column->scale = (uint8_t)second;
    if (column->type == TYPE_TIME || column->type == TYPE_DATETIME || column->type == TYPE_TIMESTAMP)
        column->scale = (uint8_t)MIN(first, 6);
    if (!strstr(end, "zerofill"))
        return;
    if (column->type == TYPE_DECIMAL)
        column->zerofill = (uint8_t)(first + (second > 0));
    else
        column->zerofill = (uint8_t)(first ? first : column->type == TYPE_FLOAT ? 12 : 22);
}

void column_parse(struct column *column, const char *name, const char *type, const char *charset)
{
    *column = (struct column){.name = name, .charset = charset_by_name(charset ? charset : "binary")};
    size_t length = strcspn(type, "( ");
    char word[32];
    g_snprintf(word, sizeof word, " %.*s ", (int)length, type);
    for (size_t i = 0; i < G_N_ELEMENTS(TYPES) && !column->type; i++) {
        if (strstr(TYPES[i].names, word)) {
            column->type = TYPES[i].type;
            column->form = TYPES[i].form;
        }
    }
    /* information_schema is utf8mb3, and shows what lies beyond that as question marks. */
    bool wide = !column->charset || charset_is_binary(column->charset) ||
                strstr("utf8mb4 utf16le utf32 gb18030", column->charset->name);
    if ((column->type == TYPE_ENUM || column->type == TYPE_SET) && type[length])
        column->labels = labels_parse(type + length + 1, wide);
    else
        arguments_parse(column, type + length);
}

GPtrArray *column_shown_labels(const char *type)
{
    const char *open = strchr(type, '(');
    return labels_parse(open ? open + 1 : "", false);
}

void column_clear(struct column *column)
{
    g_clear_pointer(&column->labels, g_ptr_array_unref);
}

static uint8_t type_family(uint8_t type)
{
    switch (type) {
    case TYPE_OLD_TIMESTAMP:
        return TYPE_TIMESTAMP;
    case TYPE_OLD_TIME:
        return TYPE_TIME;
    case TYPE_OLD_DATETIME:
        return TYPE_DATETIME;
    case TYPE_COMPRESSED_BLOB:
        return TYPE_BLOB;
    case TYPE_COMPRESSED_VARCHAR:
        return TYPE_VARCHAR;
    default:
        return type;
    }
}

bool column_fits(const struct column *logged, const struct column *declared)
{
    uint8_t type = type_family(logged->type);
    /* MariaDB logs a VECTOR as VARBINARY. */
    return !declared->type || type == declared->type || (declared->type == TYPE_VECTOR && type == TYPE_VARCHAR);
}

static bool labels_equal(const GPtrArray *a, const GPtrArray *b)
{
    bool equal = a && b && a->len == b->len;
    for (guint i = 0; equal && i < a->len; i++)
        equal = a->pdata[i] && b->pdata[i] && g_bytes_equal(a->pdata[i], b->pdata[i]);
    return equal;
}

bool column_is_padded(const struct column *column)
{
    return column->type == TYPE_STRING && !column->form && column->charset && charset_is_binary(column->charset);
}

bool column_prints_alike(const struct column *logged, const struct column *declared)
{
    if (logged->zerofill != declared->zerofill || logged->form != declared->form)
        return false;
    if (column_is_padded(logged) || column_is_padded(declared))
        return column_is_padded(logged) && column_is_padded(declared) && logged->length == declared->precision;
    if (column_type_is_integer(logged->type))
        return column_type_is_integer(declared->type);
    if (logged->type == TYPE_STRING || logged->type == TYPE_VARCHAR)
        return declared->type == TYPE_STRING || declared->type == TYPE_VARCHAR;
    if (logged->type == TYPE_ENUM || logged->type == TYPE_SET)
        return column_fits(logged, declared) && labels_equal(logged->labels, declared->labels);
    return column_fits(logged, declared) && (declared->scale == FREE_SCALE || logged->scale == declared->scale);
}

bool column_is_exact_number(const struct column *column)
{
    return column_type_is_integer(column->type) || column->type == TYPE_DECIMAL || column->type == TYPE_BIT ||
           column->type == TYPE_YEAR;
}

bool column_is_comparable(const struct column *column)
{
    return column_is_exact_number(column) || column->type == TYPE_VARCHAR || column->type == TYPE_STRING ||
           column->type == TYPE_BLOB || column->type == TYPE_ENUM || column->type == TYPE_DATE ||
           column->type == TYPE_DATETIME || column->type == TYPE_TIME;
}
