#include "cdc/schema/access.h"

#include "base/text.h"

static void index_free(void *index)
{
    g_ptr_array_unref(((struct table_index *)index)->columns);
    g_free(index);
}

struct table_access *table_access_new(void)
{
    struct table_access *access = g_atomic_rc_box_new0(struct table_access);
    access->indexes = g_ptr_array_new_with_free_func(index_free);
    access->references = g_ptr_array_new();
    access->unreadable = g_ptr_array_new();
    access->defaults = g_ptr_array_new();
    return access;
}

struct table_access *table_access_ref(const struct table_access *access)
{
    return access ? g_atomic_rc_box_acquire((void *)access) : NULL;
}

static void access_clear(void *pointer)
{
    struct table_access *access = pointer;
    g_ptr_array_unref(access->indexes);
    g_ptr_array_unref(access->references);
    g_ptr_array_unref(access->unreadable);
    g_ptr_array_unref(access->defaults);
    g_clear_pointer(&access->listed_values, text_free);
    position_unref(access->since);
}

void table_access_unref(struct table_access *access)
{
    if (access)
        g_atomic_rc_box_release_full(access, access_clear);
}

void table_access_digest(struct table_access *access, const char *const *fact)
{
    uint64_t digest = 0;
    for (; *fact; fact++)
        digest = digest * 31 + bytes_hash(bytes_of_string(*fact));
    access->digest += digest;
}

struct table_index *table_access_add_index(struct table_access *access, const char *name)
{
    struct table_index *index = g_new(struct table_index, 1);
    *index = (struct table_index){g_intern_string(name), g_ptr_array_new(), true, true};
    g_ptr_array_add(access->indexes, index);
    return index;
}

int names_find(const GPtrArray *names, const char *name)
{
    for (guint i = 0; i < names->len; i++)
        if (text_equal_caseless(names->pdata[i], name))
            return (int)i;
    return -1;
}

const struct table_index *table_access_primary(const struct table_access *access)
{
    const struct table_index *found = NULL;
    for (guint i = 0; access && i < access->indexes->len; i++) {
        const struct table_index *index = access->indexes->pdata[i];
        if (g_str_equal(index->name, "PRIMARY") || (!found && index->unique && index->whole))
            found = index;
    }
    return found;
}

const struct table_index *table_access_index_for(const struct table_access *access, const GPtrArray *columns,
                                                 guint *matched)
{
    const struct table_index *best = NULL;
    *matched = 0;
    for (guint i = 0; access && i < access->indexes->len; i++) {
        const struct table_index *index = access->indexes->pdata[i];
        guint count = 0;
        while (count < index->columns->len && names_find(columns, index->columns->pdata[count]) >= 0)
            count++;
        if (count < columns->len && !(index->unique && index->whole && count == index->columns->len))
            continue;
        if (count > *matched || (best && count == *matched && index->columns->len < best->columns->len)) {
            best = index;
            *matched = count;
        }
    }
    return best;
}

bool table_access_may_read(const struct table_access *access, const char *column)
{
    return access && names_find(access->unreadable, column) < 0;
}

bool table_access_default(const struct table_access *access, const char *column, const char **value)
{
    *value = NULL;
    for (guint i = 0; access && i < access->defaults->len; i += 2)
        if (text_equal_caseless(access->defaults->pdata[i], column))
            return (*value = access->defaults->pdata[i + 1]);
    return access;
}
