#include "cli/audit/examiner.h"

#include "cli/audit/cache.h"

void family_parse(const struct family *family, struct entry *entry)
{
    if (family->keys_from_rows)
        return;
    g_clear_pointer(&entry->values, g_ptr_array_unref);
    entry->values = g_ptr_array_new_with_free_func(text_free);
    key_shape_parse(family->shape, text_from(entry->name, 0), entry->jdk, entry->values);
    while (entry->values->len < family->shape->spans->len)
        g_ptr_array_add(entry->values, g_string_new(NULL));
    if (family->hashing)
        hashing_undo(family->hashing, entry);
}

GPtrArray *family_read(struct family *family, const struct examiner *x, GError **error)
{
    g_autoptr(GPtrArray) batch = g_ptr_array_new();
    while (batch->len < ENTRIES_A_BATCH && batch->len < family->pending->len) {
        g_autoptr(GPtrArray) more = entries_slice(family->pending, batch->len, ENTRIES_A_BATCH - batch->len);
        if (!entries_read(x->target, more, x->cancel, error))
            return NULL;
        for (guint i = 0; i < more->len; i++) {
            struct entry *entry = more->pdata[i];
            family_parse(family, entry);
            if (entry->content.text)
                g_ptr_array_add(batch, entry);
            else if (!family->examples->len && !family->keys_from_rows) /* so that its name can still be tested */
                g_ptr_array_add(family->examples, g_ptr_array_steal_index(family->pending, batch->len));
            else
                g_ptr_array_remove_index(family->pending, batch->len);
        }
    }
    return g_steal_pointer(&batch);
}
