#include "cli/audit/entry.h"

#include "invalidator/rules/keyspace.h"

struct entry *entry_new(struct bytes key)
{
    struct entry *entry = g_new0(struct entry, 1);
    entry->name = entry->key = g_string_new_len((const char *)key.data, (gssize)key.size);
    if (!bytes_start_with(key, bytes_of_string("\xac\xed")))
        return entry;
    g_autoptr(GString) name = g_string_new(NULL);
    if ((entry->jdk = keyspace_decode(&(struct keyspace){.jdk = true}, key, name).data)) {
        text_end(name);
        entry->name = g_steal_pointer(&name);
    }
    return entry;
}

void entry_forget(struct entry *entry)
{
    content_clear(&entry->content);
    g_clear_pointer(&entry->explained, g_hash_table_unref);
}

void entry_free(void *pointer)
{
    g_autofree struct entry *entry = pointer;
    if (!entry)
        return;
    entry_forget(entry);
    if (entry->jdk)
        text_free(entry->name);
    text_free(entry->key);
    g_clear_pointer(&entry->values, g_ptr_array_unref);
}

void array_unref(void *array)
{
    if (array)
        g_ptr_array_unref(array);
}

GPtrArray *entries_new(void)
{
    return g_ptr_array_new_with_free_func(entry_free);
}

GPtrArray *entries_slice(const GPtrArray *entries, guint first, guint count)
{
    GPtrArray *slice = g_ptr_array_new();
    for (guint i = first; i < entries->len && i - first < count; i++)
        g_ptr_array_add(slice, entries->pdata[i]);
    return slice;
}
