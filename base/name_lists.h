#pragma once

/*
 * Changes to a name_map whose values are GPtrArrays of borrowed items. Copies of the map share those lists, so a list
 * is replaced rather than changed. Gathering the changes first lets that happen once for each list, however many they
 * are.
 */

#include "base/name_map.h"

struct list_edits {
    GHashTable *added;   /* a GPtrArray for each key whose list changes */
    GHashTable *removed; /* a set of items */
};

struct list_edits list_edits_new(void);
/* Both take the key. An item is not added twice in a row. One that is removed must be removed from all its lists. */
void list_edits_add(struct list_edits *edits, char *key, const void *item);
void list_edits_remove(struct list_edits *edits, char *key, const void *item);
/* A list that is left empty goes. It frees the edits. */
void list_edits_apply(struct list_edits *edits, struct name_map *lists);
