#pragma once

/* MySQL's binary JSON, and the changes to it that a partial update logs. */

#include "cdc/value/cell.h"

/* Appends the whole document as SELECT prints it or, with a path, what json_text_extract would find in that. */
enum value_state json_value_print(struct value value, const GPtrArray *path, GString *out);
