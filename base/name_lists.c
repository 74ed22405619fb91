#include "base/name_lists.h"

struct list_edits list_edits_new(void)
{
    return (struct list_edits){
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref),
        g_hash_table_new(NULL, NULL)};
}

static GPtrArray *additions_for(struct list_edits *edits, char *key)
{
    GPtrArray *list = g_hash_table_lookup(edits->added, key);
    if (list)
        g_free(key);
    else
        g_hash_table_insert(edits->added, key, list = g_ptr_array_new());
    return list;
}

void list_edits_add(struct list_edits *edits, char *key, const void *item)
{
    GPtrArray *list = additions_for(edits, key);
    if (!list->len || list->pdata[list->len - 1] != item)
        g_ptr_array_add(list, (void *)item);
}

void list_edits_remove(struct list_edits *edits, char *key, const void *item)
{
    additions_for(edits, key);
    g_hash_table_add(edits->removed, (void *)item);
}

void list_edits_apply(struct list_edits *edits, struct name_map *lists)
{
    GHashTableIter iter;
    void *key = NULL, *added = NULL;
    for (g_hash_table_iter_init(&iter, edits->added); g_hash_table_iter_next(&iter, &key, &added);) {
        const GPtrArray *old = name_map_get(lists, key);
        g_autoptr(GPtrArray) list = g_ptr_array_new();
        for (guint i = 0; old && i < old->len; i++)
            if (!g_hash_table_contains(edits->removed, old->pdata[i]))
                g_ptr_array_add(list, old->pdata[i]);
        g_ptr_array_extend(list, added, NULL, NULL);
        if (list->len)
            name_map_put(lists, key, g_steal_pointer(&list), (GDestroyNotify)g_ptr_array_unref);
        else
            name_map_remove(lists, key);
    }
    g_hash_table_unref(edits->added);
    g_hash_table_unref(edits->removed);
}
