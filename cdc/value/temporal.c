#include "cdc/value/temporal.h"

#include "base/text.h"

#include <time.h>

static const int64_t POWERS_OF_TEN[] = {1, 10, 100, 1000, 10000, 100000, 1000000};

struct moment {
    bool negative;
    uint64_t year, month, day, hour, minute, second, microsecond;
};

/* MariaDB's old format gives fractions to the old types, in sizes of its own. */
size_t temporal_size(uint8_t type, unsigned scale)
{
    static const uint8_t old_time[] = {3, 4, 4, 5, 5, 5, 6}, old_datetime[] = {8, 6, 6, 7, 7, 7, 8};
    if (type == TYPE_OLD_TIME || type == TYPE_OLD_DATETIME)
        return (type == TYPE_OLD_TIME ? old_time : old_datetime)[scale];
    return (type == TYPE_TIME ? 3 : type == TYPE_DATETIME ? 5 : 4) + (scale + 1) / 2;
}

static void part_print(GString *out, char before, uint64_t number, size_t width)
{
    if (before)
        text_add_char(out, before);
    text_add_number(out, number, width);
}

static void moment_print(uint8_t type, const struct moment *m, unsigned scale, GString *out)
{
    bool dated = type != TYPE_TIME && type != TYPE_OLD_TIME;
    if (dated) {
        part_print(out, 0, m->year, 4);
        part_print(out, '-', m->month, 2);
        part_print(out, '-', m->day, 2);
    }
    if (type == TYPE_DATE)
        return;
    part_print(out, (char)(dated ? ' ' : m->negative ? '-' : 0), m->hour, 2);
    part_print(out, ':', m->minute, 2);
    part_print(out, ':', m->second, 2);
    if (scale)
        part_print(out, '.', m->microsecond / (uint64_t)POWERS_OF_TEN[6 - scale], scale);
}

/* Removes and returns the lowest digit of a number in mixed bases. */
static uint64_t digit_take(uint64_t *number, uint64_t base)
{
    uint64_t digit = *number % base;
    *number /= base;
    return digit;
}

struct bases {
    uint64_t fraction, minute, hour, day, month;
};

static const struct bases PACKED = {1 << 24, 64, 32, 32, 13}, DECIMAL = {1, 100, 100, 100, 100},
                          COUNTED = {1000000, 60, 24, 32, 13};

static void mixed_print(uint8_t type, int64_t value, const struct bases *bases, unsigned scale, GString *out)
{
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    struct moment m = {.negative = value < 0};
    m.microsecond = digit_take(&rest, bases->fraction);
    m.second = digit_take(&rest, bases->minute);
    m.minute = digit_take(&rest, bases->minute);
    m.hour = type == TYPE_TIME || type == TYPE_OLD_TIME ? rest : digit_take(&rest, bases->hour);
    m.day = digit_take(&rest, bases->day);
    m.month = digit_take(&rest, bases->month);
    m.year = rest;
    moment_print(type, &m, scale, out);
}

void temporal_print_packed(uint8_t type, int64_t packed, unsigned scale, GString *out)
{
    mixed_print(type, packed, &PACKED, scale, out);
}

/* TIME and DATETIME: one big-endian number, biased by its top bit, whose last 0 to 3 bytes count pairs of digits. */
static int64_t packed_read(struct bytes bytes, unsigned scale)
{
    struct cursor c = cursor_over(bytes);
    unsigned pairs = (scale + 1) / 2;
    int64_t value = sign_extend(cursor_be(&c, bytes.size) ^ (uint64_t)1 << ((8 * bytes.size - 1) & 63), bytes.size);
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    uint64_t fraction = digit_take(&rest, (uint64_t)1 << (8 * pairs));
    uint64_t packed = (rest << 24) + fraction * (uint64_t)POWERS_OF_TEN[6 - 2 * pairs];
    return (int64_t)(value < 0 ? -packed : packed);
}

static int64_t zone_offset(const struct zone *zone, int64_t seconds)
{
    if (zone->named)
        return g_time_zone_get_offset(zone->named,
                                      g_time_zone_find_interval(zone->named, G_TIME_TYPE_UNIVERSAL, seconds));
    guint i = zone->steps->len - 1;
    while (i > 0 && g_array_index(zone->steps, struct zone_step, i).from > seconds)
        i--;
    return g_array_index(zone->steps, struct zone_step, i).offset;
}

static bool timestamp_print(const struct column *column, struct cursor *c, GString *out)
{
    bool old = column->type == TYPE_OLD_TIMESTAMP;
    unsigned scale = column->scale, digits = old ? scale : (scale + 1) / 2 * 2;
    time_t seconds = (time_t)(old && !scale ? cursor_le(c, 4) : cursor_be(c, 4));
    struct moment m = {.microsecond = cursor_be(c, cursor_left(c)) * (uint64_t)POWERS_OF_TEN[6 - digits]};
    if (seconds || m.microsecond) {
        if (!column->zone)
            return false;
        struct tm t;
        seconds += zone_offset(column->zone, seconds);
        gmtime_r(&seconds, &t);
        m = (struct moment){.year = t.tm_year + 1900,
                            .month = t.tm_mon + 1,
                            .day = t.tm_mday,
                            .hour = t.tm_hour,
                            .minute = t.tm_min,
                            .second = t.tm_sec,
                            .microsecond = m.microsecond};
    }
    moment_print(TYPE_DATETIME, &m, scale, out);
    return true;
}

bool temporal_print(const struct column *column, struct bytes bytes, GString *out)
{
    const int64_t time_bias = 3020400; /* 839 hours */
    struct cursor c = cursor_over(bytes);
    unsigned scale = column->scale;
    switch (column->type) {
    case TYPE_YEAR: {
        unsigned year = cursor_byte(&c);
        year += year ? 1900 : 0;
        text_add_number(out, column->precision == 2 ? year % 100 : year, column->precision == 2 ? 2 : 4);
        return true;
    }
    case TYPE_DATE:
        mixed_print(TYPE_DATE, (int64_t)cursor_le(&c, 3), &(struct bases){1, 1, 1, 32, 16}, 0, out);
        return true;
    case TYPE_TIME:
    case TYPE_DATETIME:
        temporal_print_packed(column->type, packed_read(bytes, scale), scale, out);
        return true;
    case TYPE_OLD_TIME:
    case TYPE_OLD_DATETIME:
        if (scale == 0) {
            mixed_print(column->type, sign_extend(cursor_le(&c, bytes.size), bytes.size), &DECIMAL, 0, out);
        } else {
            uint64_t value = cursor_be(&c, bytes.size) * (uint64_t)POWERS_OF_TEN[6 - scale];
            value -= column->type == TYPE_OLD_TIME ? (uint64_t)(time_bias * G_USEC_PER_SEC) : 0;
            mixed_print(column->type, (int64_t)value, &COUNTED, scale, out);
        }
        return true;
    case TYPE_TIMESTAMP:
    case TYPE_OLD_TIMESTAMP:
        return timestamp_print(column, &c, out);
    default:
        return false;
    }
}
