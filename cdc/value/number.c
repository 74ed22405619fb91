#include "cdc/value/number.h"

#include "base/text.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

enum { GROUP_DIGITS = 9, GROUP_BYTES = 4, MAX_PLAIN_EXPONENT = 15 };

static size_t digits_size(unsigned digits)
{
    return digits / GROUP_DIGITS * GROUP_BYTES + (digits % GROUP_DIGITS + 1) / 2;
}

size_t decimal_size(unsigned precision, unsigned scale)
{
    return digits_size(precision - scale) + digits_size(scale);
}

/*
 * Big-endian groups of nine digits, with the shorter groups at the two ends. The top bit is flipped, and a negative
 * number has every bit inverted.
 */
static void group_print(struct cursor *c, unsigned digits, const uint8_t *first, GString *out)
{
    size_t size = digits_size(digits);
    if (size == 0)
        return;
    uint64_t sign = c->at == first ? (uint64_t)1 << (8 * size - 1) : 0;
    uint64_t inversion = *first & 0x80 ? 0 : UINT64_MAX >> (64 - 8 * size);
    text_add_number(out, cursor_be(c, size) ^ sign ^ inversion, digits);
}

bool decimal_print(struct bytes bytes, unsigned precision, unsigned scale, GString *out)
{
    if (scale > precision || bytes.size == 0 || bytes.size < decimal_size(precision, scale))
        return false;
    struct cursor c = cursor_over(bytes);
    if (!(bytes.data[0] & 0x80))
        text_add_char(out, '-');
    size_t start = out->len, zeros = 0;
    text_add_char(out, '0');
    group_print(&c, (precision - scale) % GROUP_DIGITS, bytes.data, out);
    for (unsigned i = 0; i < (precision - scale) / GROUP_DIGITS; i++)
        group_print(&c, GROUP_DIGITS, bytes.data, out);
    while (start + zeros + 1 < out->len && out->str[start + zeros] == '0')
        zeros++;
    g_string_erase(out, (gssize)start, (gssize)zeros);
    if (scale)
        text_add_char(out, '.');
    for (unsigned i = 0; i < scale / GROUP_DIGITS; i++)
        group_print(&c, GROUP_DIGITS, bytes.data, out);
    group_print(&c, scale % GROUP_DIGITS, bytes.data, out);
    return true;
}

/* The number is 0.DIGITS times ten to the power of `point`. */
struct digits {
    char text[32];
    int count, point;
};

static struct digits digits_of(double number, int fewest, int most)
{
    char text[32];
    for (int count = number != 0 && fabs(number) < DBL_MIN ? 1 : fewest; count <= most; count++) {
        snprintf(text, sizeof text, "%.*e", count - 1, fabs(number));
        if (strtod(text, NULL) == fabs(number))
            break;
    }
    struct digits digits = {.point = (int)strtol(strchr(text, 'e') + 1, NULL, 10) + 1};
    for (const char *at = text; *at != 'e'; at++)
        if (*at != '.')
            digits.text[digits.count++] = *at;
    while (digits.count > 1 && digits.text[digits.count - 1] == '0')
        digits.count--;
    return digits;
}

static void plain_print(const struct digits *digits, int decimals, GString *out)
{
    for (int i = MIN(digits->point - 1, 0); i < digits->point + decimals; i++) {
        if (i == digits->point)
            text_add_char(out, '.');
        text_add_char(out, (char)(i >= 0 && i < digits->count ? digits->text[i] : '0'));
    }
}

static void free_print(double number, int fewest, int most, GString *out)
{
    struct digits digits = digits_of(number, fewest, most);
    if (signbit(number))
        text_add_char(out, '-');
    if (digits.point > -MAX_PLAIN_EXPONENT && (digits.point <= MAX_PLAIN_EXPONENT || digits.count > digits.point)) {
        plain_print(&digits, MAX(digits.count - digits.point, 0), out);
        return;
    }
    int exponent = digits.point - 1;
    digits.point = 1;
    plain_print(&digits, digits.count - 1, out);
    text_add_char(out, 'e');
    text_add_signed(out, exponent);
}

void double_print(double number, GString *out)
{
    free_print(isfinite(number) ? number : 0, DBL_DIG, DBL_DECIMAL_DIG, out);
}

/* The server pads the shortest digits with zeros, and rounds only when they do not fit. */
static void fixed_print(double number, int decimals, GString *out)
{
    struct digits digits = digits_of(number, DBL_DIG, DBL_DECIMAL_DIG);
    if (digits.count - digits.point > decimals) {
        g_string_append_printf(out, "%.*f", decimals, number);
        return;
    }
    if (signbit(number))
        text_add_char(out, '-');
    plain_print(&digits, decimals, out);
}

bool number_print(const struct column *column, struct bytes bytes, GString *out)
{
    size_t start = out->len;
    if (column->type == TYPE_DECIMAL) {
        if (!decimal_print(bytes, column->precision, column->scale, out))
            return false;
    } else {
        struct cursor c = cursor_over(bytes);
        union {
            uint64_t bits64;
            double wide;
            uint32_t bits32;
            float narrow;
        } value;
        if (column->type == TYPE_FLOAT)
            value.bits32 = (uint32_t)cursor_le(&c, 4);
        else
            value.bits64 = cursor_le(&c, 8);
        double number = column->type == TYPE_FLOAT ? value.narrow : value.wide;
        if (!isfinite(number))
            return false;
        if (column->scale != FREE_SCALE)
            fixed_print(number, column->scale, out);
        else if (column->type == TYPE_FLOAT)
            free_print(number, FLT_DIG, FLT_DIG, out);
        else
            double_print(number, out);
    }
    text_pad(out, start, column->zerofill, '0');
    return true;
}
