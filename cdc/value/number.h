#pragma once

/* DECIMAL, FLOAT and DOUBLE as the server prints them. */

#include "cdc/value/column.h"

size_t decimal_size(unsigned precision, unsigned scale);
bool decimal_print(struct bytes bytes, unsigned precision, unsigned scale, GString *out);
/* With the fewest digits that read back as the same number. */
void double_print(double number, GString *out);
bool number_print(const struct column *column, struct bytes bytes, GString *out);
