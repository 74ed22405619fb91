#pragma once

/*
 * An ordered map from strings to values, whose copies share all that they have in common. A copy costs nothing, a
 * change costs one path of a tree, and two versions are compared in the time that their differences take. A zeroed one
 * is empty. A map has one thread while it changes, but its copies may be used and freed on any.
 */

#include <glib.h>

struct name_map {
    struct map_node *root;
    guint size;
};

struct name_map name_map_copy(const struct name_map *map);
void name_map_clear(struct name_map *map);
typedef struct name_map NameMap;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(NameMap, name_map_clear)

void *name_map_get(const struct name_map *map, const char *key);
/* It copies the key, and takes the value, which must not be NULL. `free` may be. */
void name_map_put(struct name_map *map, const char *key, void *value, GDestroyNotify free);
void name_map_remove(struct name_map *map, const char *key);

/* The values of the keys that start with `prefix`, in the keys' order. It borrows them. */
GPtrArray *name_map_values(const struct name_map *map, const char *prefix);
/* Adds to the set `keys` each key that only one of the two has, or that has another value in each. It borrows them. */
void name_map_compare(const struct name_map *a, const struct name_map *b, GHashTable *keys);

/* An empty set for name_map_compare. */
static inline GHashTable *name_set_new(void)
{
    return g_hash_table_new(g_str_hash, g_str_equal);
}
