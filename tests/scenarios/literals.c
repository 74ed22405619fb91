#include "tests/scenarios/literals.h"

#include "tests/rig/rig.h"

#define PICK(random, ...) pick(random, LIST(__VA_ARGS__))

static int below(GRand *random, int limit)
{
    return g_rand_int_range(random, 0, limit);
}

static const char *pick(GRand *random, const char *const *choices)
{
    return choices[below(random, (int)g_strv_length((char **)choices))];
}

/* Up to `most` random pieces, and often none or all. */
static const char *pieces(GRand *random, int most, const char *const *choices)
{
    GString *result = g_string_new(NULL);
    int count = below(random, 4) ? below(random, most + 1) : below(random, 2) * most;
    while (count-- > 0)
        g_string_append(result, pick(random, choices));
    return rig_keep(g_string_free(result, FALSE));
}

static const char *digits(GRand *random, int most)
{
    return pieces(random, most, LIST("0", "0", "0", "1", "2", "3", "4", "5", "6", "7", "8", "9", "9"));
}

static const char *number(GRand *random, const struct column_type *type)
{
    const char *sign = PICK(random, "", "-");
    if (!below(random, 8))
        return text("%s%s", sign, PICK(random, "0", "1", "1e70"));
    return text("%s0%s.%s", sign, digits(random, type->size - type->scale), digits(random, type->scale));
}

static const char *real(GRand *random, const struct column_type *type)
{
    int exponent = below(random, 4) ? below(random, 41) - 20 : below(random, 2 * type->size) - type->size;
    return text("%s%d.%se%d", PICK(random, "", "-"), below(random, 10), digits(random, 17), exponent);
}

static const char *bits(GRand *random, const struct column_type *type)
{
    return text("b'0%s'", pieces(random, type->size, LIST("0", "1")));
}

static const char *fraction(GRand *random)
{
    return text(".%s0", digits(random, 5));
}

static const char *day(GRand *random, int first_year, int years)
{
    return text("%04d-%02d-%02d", first_year + below(random, years), 1 + below(random, 12), 1 + below(random, 28));
}

static const char *clock_time(GRand *random, int hours)
{
    return text("%02d:%02d:%02d%s%s", below(random, hours), below(random, 60), below(random, 60), fraction(random),
                PICK(random, "", "1"));
}

static const char *datetime(GRand *random, const struct column_type *type G_GNUC_UNUSED)
{
    if (!below(random, 4))
        return PICK(random, "'0000-00-00'", "'2024-00-00'", "'2024-02-29'", "'0001-01-01'", "'9999-12-31 23:59:59'");
    return text("'%s %s'", day(random, 1000, 9000), clock_time(random, 24));
}

static const char *timestamp(GRand *random, const struct column_type *type G_GNUC_UNUSED)
{
    if (!below(random, 4))
        return PICK(random, "'0000-00-00'", "FROM_UNIXTIME(1)", "FROM_UNIXTIME(2147483647)");
    return text("'%s %s'", day(random, 1971, 66), clock_time(random, 24));
}

static const char *duration(GRand *random, const struct column_type *type G_GNUC_UNUSED)
{
    const char *size = PICK(random, clock_time(random, 24), clock_time(random, 839), "838:59:59", "00:00:01",
                            text("00:00:00%s", fraction(random)));
    return text("'%s%s'", PICK(random, "", "-"), size);
}

static const char *year(GRand *random, const struct column_type *type G_GNUC_UNUSED)
{
    return PICK(random, "0", "1901", "2155", text("%d", 1901 + below(random, 255)));
}

static const char *string(GRand *random, const struct column_type *type)
{
    return text("'%s'",
                pieces(random, type->size,
                       LIST("a", "Z", "7", " ", " ", ":", "*", "''", "\\\\", "\\0", "\\r\\n", "é", "€", "用", "😀")));
}

static const char *bytes(GRand *random, const struct column_type *type)
{
    return text("x'%s'", pieces(random, type->size, LIST("00", "00", "20", "41", "0a", "80", "c3", "ff")));
}

/* 0 is the empty value that an invalid label becomes. */
static const char *label(GRand *random, const struct column_type *type)
{
    return text("%d", below(random, type->size + 1));
}

static const char *members(GRand *random, const struct column_type *type)
{
    return text("%d", below(random, 1 << type->size));
}

static const char *uuid(GRand *random, const struct column_type *type G_GNUC_UNUSED)
{
    return text("'%08x-%04x-%d%03x-%x%03x-%04x%08x'", g_rand_int(random), below(random, 65536), 1 + below(random, 5),
                below(random, 4096), 8 + below(random, 4), below(random, 4096), below(random, 65536),
                below(random, 2) ? g_rand_int(random) : 0);
}

static const char *inet4(GRand *random, const struct column_type *type G_GNUC_UNUSED)
{
    return text("'%d.%d.%s'", below(random, 256), below(random, 256), PICK(random, "0.0", "0.1", "255.0", "32.32"));
}

static const char *inet6(GRand *random, const struct column_type *type G_GNUC_UNUSED)
{
    if (!below(random, 4))
        return PICK(random, "'::'", "'::1'", "'::ffff:1.2.3.4'", "'::1.2.3.4'", "'1::'");
    const char *address = "1";
    for (int i = 1; i < 8; i++)
        address = text("%s:%x", address, below(random, 2) ? below(random, 65536) : 0);
    return text("'%s'", address);
}

static const char *json(GRand *random, const struct column_type *type)
{
    return text("JSON_OBJECT('a', JSON_ARRAY(1, NULL, 2.5), 'b', REPEAT('x', %d))", below(random, type->size));
}

static const char *point(GRand *random, const struct column_type *type G_GNUC_UNUSED)
{
    return text("POINT(%d, %d)", below(random, 90), below(random, 90));
}

static const char *vector(GRand *random, const struct column_type *type G_GNUC_UNUSED)
{
    return text("STRING_TO_VECTOR('[%d, 2, 3]')", below(random, 100));
}

const struct column_type exact_types[] = {
    /* Signed and unsigned alternate around BIT, YEAR and DECIMAL, which the log's bitmap of signs counts unevenly. */
    {"TINYINT", number, 3, 0, NULL},
    {"BIT(1)", bits, 1, 0, NULL},
    {"TINYINT UNSIGNED", number, 3, 0, NULL},
    {"YEAR", year, 0, 0, NULL},
    {"SMALLINT", number, 5, 0, NULL},
    {"DECIMAL(10,2)", number, 10, 2, NULL},
    {"SMALLINT UNSIGNED", number, 5, 0, NULL},
    {"BIT(13)", bits, 13, 0, NULL},
    {"MEDIUMINT", number, 7, 0, NULL},
    {"MEDIUMINT UNSIGNED", number, 8, 0, NULL},
    {"INT", number, 10, 0, NULL},
    {"INT UNSIGNED", number, 10, 0, NULL},
    {"BIGINT", number, 19, 0, NULL},
    {"BIGINT UNSIGNED", number, 20, 0, NULL},
    {"BIT(64)", bits, 64, 0, NULL},
    {"BOOLEAN", number, 1, 0, NULL},
    {"INT(6) ZEROFILL", number, 8, 0, NULL},
    {"BIGINT ZEROFILL", number, 20, 0, NULL},
    {"DECIMAL(1,0)", number, 1, 0, NULL},
    {"DECIMAL(5,5)", number, 5, 5, NULL},
    {"DECIMAL(18,9)", number, 18, 9, NULL},
    {"DECIMAL(20,0) UNSIGNED", number, 20, 0, NULL},
    {"DECIMAL(65,30)", number, 65, 30, NULL},
    {"DECIMAL(8,3) ZEROFILL", number, 8, 3, NULL},
    {"DATE", datetime, 0, 0, NULL},
    {"DATETIME", datetime, 0, 0, NULL},
    {"DATETIME(1)", datetime, 0, 0, NULL},
    {"DATETIME(4)", datetime, 0, 0, NULL},
    {"DATETIME(6)", datetime, 0, 0, NULL},
    {"TIMESTAMP", timestamp, 0, 0, NULL},
    {"TIMESTAMP(2)", timestamp, 0, 0, NULL},
    {"TIMESTAMP(3)", timestamp, 0, 0, NULL},
    {"TIMESTAMP(5)", timestamp, 0, 0, NULL},
    {"TIME", duration, 0, 0, NULL},
    {"TIME(1)", duration, 0, 0, NULL},
    {"TIME(2)", duration, 0, 0, NULL},
    {"TIME(3)", duration, 0, 0, NULL},
    {"TIME(4)", duration, 0, 0, NULL},
    {"TIME(5)", duration, 0, 0, NULL},
    {"TIME(6)", duration, 0, 0, NULL},
    {"CHAR(10)", string, 10, 0, NULL},
    {"CHAR(255)", string, 255, 0, NULL},
    {"CHAR(10) CHARACTER SET latin1", string, 10, 0, NULL},
    {"CHAR(10) CHARACTER SET utf16", string, 10, 0, NULL},
    {"CHAR(10) CHARACTER SET utf32", string, 10, 0, NULL},
    {"VARCHAR(63)", string, 63, 0, NULL},
    {"VARCHAR(64)", string, 64, 0, NULL},
    {"VARCHAR(255) CHARACTER SET latin1", string, 255, 0, NULL},
    {"VARCHAR(256) CHARACTER SET latin1", string, 256, 0, NULL},
    {"TINYTEXT", string, 60, 0, NULL},
    {"TEXT", string, 300, 0, NULL},
    {"MEDIUMTEXT CHARACTER SET ucs2", string, 20, 0, NULL},
    {"LONGTEXT", string, 20, 0, NULL},
    {"BINARY(16)", bytes, 16, 0, NULL},
    {"BINARY(4)", bytes, 4, 0, NULL},
    {"VARBINARY(20)", bytes, 20, 0, NULL},
    {"VARBINARY(300)", bytes, 300, 0, NULL},
    {"TINYBLOB", bytes, 255, 0, NULL},
    {"BLOB", bytes, 300, 0, NULL},
    {"MEDIUMBLOB", bytes, 20, 0, NULL},
    {"LONGBLOB", bytes, 20, 0, NULL},
    {"ENUM('new', 'it''s', 'a,b', 'back\\\\slash', '用户', '2', ')', 'line\\nbreak')", label, 8, 0, NULL},
    {"ENUM('é', '€') CHARACTER SET latin1", label, 2, 0, NULL},
    {"SET('a', 'b''c', 'é')", members, 3, 0, NULL},
    {"SET('1','2','3','4','5','6','7','8','9','a','b','c','d','e','f','g','h')", members, 17, 0, NULL},
    {"UUID", uuid, 0, 0, "mariadb"},
    {"INET4", inet4, 0, 0, "mariadb"},
    {"INET6", inet6, 0, 0, "mariadb"},
    {"VARCHAR(300) COMPRESSED", string, 300, 0, "mariadb"},
    {"TEXT COMPRESSED", string, 400, 0, "mariadb"},
    {"BLOB COMPRESSED", bytes, 400, 0, "mariadb"},
    {0},
};

const struct column_type float_types[] = {
    {"FLOAT", real, 37, 0, NULL},
    {"DOUBLE", real, 307, 0, NULL},
    {"FLOAT(7,2)", number, 7, 2, NULL},
    {"DOUBLE(16,4)", number, 16, 4, NULL},
    {"FLOAT(7,2) ZEROFILL", number, 7, 2, NULL},
    {0},
};

const struct column_type opaque_types[] = {
    {"JSON", json, 400, 0, NULL},
    {"GEOMETRY", point, 0, 0, NULL},
    {"POINT", point, 0, 0, NULL},
    {"VECTOR(3)", vector, 0, 0, "mysql-9"},
    {0},
};
