/* The words of a cached value, to tell what it holds besides its rows, and whether it is built like others. No I/O. */
#pragma once

#include "cli/audit/entry.h"

/* The words that nearly all these entries have, such as the names of fields; none if the entries are too few. */
GHashTable *words_in_common(const GPtrArray *entries);
/* False if there are no such words. */
bool words_resemble(const struct content *content, GHashTable *common);

/* Appends a row's values to a text of what is known. */
void known_text_add(GString *known, const struct bytes *values, guint count);

struct leftover {
    guint words;
    bool random; /* one of them looks like a token */
};

/* The words that are neither in that text nor among the `common` ones, which may be NULL. */
struct leftover words_left_over(const struct content *content, const GString *known, GHashTable *common);
