#pragma once

/*
 * Finds and edits values in JSON text, in place. A JSON library would not keep numbers as they are written, and ids
 * past 64 bits or with trailing zeros are parts of keys.
 */

#include "cdc/value/cell.h"

/* A path such as $.a."b c"[0] is a GPtrArray of these. */
struct json_step {
    GString *key; /* NULL for an index */
    size_t index;
};

/* NULL if the text is no path to a single value. */
GPtrArray *json_path_parse(struct bytes text);
/* Appends the value at the path, a string without its quotes. JSON's null and a missing value are VALUE_NULL. */
enum value_state json_text_extract(struct bytes json, const GPtrArray *path, GString *out);

enum json_edit { JSON_REPLACE, JSON_INSERT, JSON_REMOVE };
/* Edits text that is spaced and ordered as MySQL prints it, and keeps it so. */
bool json_text_edit(GString *json, enum json_edit edit, const GPtrArray *path, struct bytes value);
void json_text_quote(struct bytes text, GString *out);
