#include "cdc/schema/catalog.h"

#include "base/name_lists.h"
#include "base/text.h"
#include "cdc/schema/revision.h"

/* With the slack, not every DROP has to sort them. */
enum { MAX_DROPPED_KEPT = 1000, DROPPED_SLACK = 50 };

struct catalog *catalog_new(bool fold_case, const char *time_zone, const struct position *since)
{
    struct catalog *catalog = g_atomic_rc_box_new0(struct catalog);
    catalog->accepted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    catalog->since = position_ref(since);
    catalog->fold_case = fold_case;
    catalog->time_zone = g_strdup(time_zone);
    return catalog;
}

struct catalog *catalog_copy(const struct catalog *catalog)
{
    struct catalog *copy = catalog_new(catalog->fold_case, catalog->time_zone, catalog->since);
    g_hash_table_unref(copy->accepted);
    copy->accepted = g_hash_table_ref(catalog->accepted);
    copy->tables = name_map_copy(&catalog->tables);
    copy->sealed = name_map_copy(&catalog->sealed);
    copy->children = name_map_copy(&catalog->children);
    copy->stale = name_map_copy(&catalog->stale);
    copy->dropped = name_map_copy(&catalog->dropped);
    return copy;
}

static void catalog_clear(void *pointer)
{
    struct catalog *catalog = pointer;
    name_map_clear(&catalog->tables);
    name_map_clear(&catalog->sealed);
    name_map_clear(&catalog->children);
    name_map_clear(&catalog->stale);
    name_map_clear(&catalog->dropped);
    g_hash_table_unref(catalog->accepted);
    position_unref(catalog->since);
    g_free(catalog->time_zone);
}

struct catalog *catalog_ref(const struct catalog *catalog)
{
    return catalog ? g_atomic_rc_box_acquire((void *)catalog) : NULL;
}

void catalog_unref(struct catalog *catalog)
{
    if (catalog)
        g_atomic_rc_box_release_full(catalog, catalog_clear);
}

void catalog_assign(struct catalog **slot, const struct catalog *catalog)
{
    struct catalog *old = *slot;
    *slot = catalog_ref(catalog);
    catalog_unref(old);
}

char *catalog_key(const struct catalog *catalog, const char *db, const char *name)
{
    g_autofree char *key = g_strconcat(db, "\1", name, NULL);
    return catalog->fold_case ? g_utf8_strdown(key, -1) : g_steal_pointer(&key);
}

static void *lookup(const struct catalog *catalog, const struct name_map *index, const char *db, const char *name)
{
    g_autofree char *key = catalog_key(catalog, db, name);
    return name_map_get(index, key);
}

const struct table *catalog_find(const struct catalog *catalog, const char *db, const char *name)
{
    return lookup(catalog, &catalog->tables, db, name);
}

const GPtrArray *catalog_children(const struct catalog *catalog, const char *db, const char *name)
{
    return lookup(catalog, &catalog->children, db, name);
}

bool catalog_names_equal(const struct catalog *catalog, const char *a, const char *b)
{
    return catalog->fold_case ? text_equal_caseless(a, b) : g_str_equal(a, b);
}

bool foreign_key_refers_to(const struct catalog *catalog, const struct foreign_key *key, const struct table *table)
{
    return catalog_names_equal(catalog, key->parent_db, table->db) &&
           catalog_names_equal(catalog, key->parent_name, table->name);
}

void catalog_put(struct catalog *catalog, struct table *table)
{
    g_autofree char *key = catalog_key(catalog, table->db, table->name);
    name_map_put(&catalog->tables, key, table, table_unref);
}

void catalog_remove(struct catalog *catalog, const char *db, const char *name)
{
    g_autofree char *key = catalog_key(catalog, db, name);
    name_map_remove(&catalog->tables, key);
}

static void parents_edit(const struct catalog *catalog, const struct table *table, struct list_edits *edits,
                         void (*edit)(struct list_edits *edits, char *key, const void *item))
{
    for (guint i = 0; table && !table->dropped && i < table->foreign_keys->len; i++) {
        const struct foreign_key *key = table->foreign_keys->pdata[i];
        edit(edits, catalog_key(catalog, key->parent_db, key->parent_name), table);
    }
}

static void subset_update(struct name_map *subset, const char *key, struct table *member)
{
    if (member)
        name_map_put(subset, key, member, NULL);
    else
        name_map_remove(subset, key);
}

void catalog_seal(struct catalog *catalog)
{
    g_auto(NameMap) before = catalog->sealed;
    g_autoptr(GHashTable) changed = name_set_new();
    struct list_edits edits = list_edits_new();
    catalog->sealed = name_map_copy(&catalog->tables);
    name_map_compare(&before, &catalog->tables, changed);
    GHashTableIter iter;
    void *key = NULL;
    for (g_hash_table_iter_init(&iter, changed); g_hash_table_iter_next(&iter, &key, NULL);) {
        struct table *table = name_map_get(&catalog->tables, key);
        parents_edit(catalog, name_map_get(&before, key), &edits, list_edits_remove);
        parents_edit(catalog, table, &edits, list_edits_add);
        subset_update(&catalog->stale, key, table && table->stale ? table : NULL);
        subset_update(&catalog->dropped, key, table && table->dropped ? table : NULL);
    }
    list_edits_apply(&edits, &catalog->children);
}

static int latest_first(const void *left, const void *right)
{
    const struct table *a = *(struct table *const *)left, *b = *(struct table *const *)right;
    return position_covers(b->since, a->since) - position_covers(a->since, b->since);
}

void catalog_trim(struct catalog *catalog, const struct position *at)
{
    if (catalog->dropped.size <= MAX_DROPPED_KEPT + DROPPED_SLACK)
        return;
    g_autoptr(GPtrArray) dropped = name_map_values(&catalog->dropped, ""), gone = g_ptr_array_new();
    for (guint i = 0; i < dropped->len; i++) {
        struct table *table = dropped->pdata[i];
        if (!table->stale && position_covers(at, table->since) && !catalog_children(catalog, table->db, table->name))
            g_ptr_array_add(gone, table);
    }
    if (gone->len <= MAX_DROPPED_KEPT)
        return;
    g_ptr_array_sort(gone, latest_first);
    for (guint i = MAX_DROPPED_KEPT; i < gone->len; i++) {
        const struct table *table = gone->pdata[i];
        if (position_covers(table->since, catalog->since)) /* so that its DROP still sweeps, if it is read again */
            position_assign(&catalog->since, table->since);
        catalog_remove(catalog, table->db, table->name);
    }
    catalog_seal(catalog);
}

void catalog_resume(struct catalog *catalog, const struct catalog *saved)
{
    g_autoptr(GPtrArray) tables = catalog_list(saved);
    for (guint i = 0; i < tables->len; i++) {
        struct table *table = table_copy(tables->pdata[i]);
        const struct table *fresh = catalog_find(catalog, table->db, table->name);
        table_access_unref(table->access);
        table->access = fresh ? table_access_ref(fresh->access) : NULL;
        catalog_put(catalog, table);
    }
    position_assign(&catalog->since, saved->since);
    catalog_seal(catalog);
}

void catalog_succeed(struct catalog *catalog, const struct catalog *old)
{
    g_autoptr(GPtrArray) tables = catalog_list(old);
    for (guint i = 0; i < tables->len; i++) {
        const struct table *before = tables->pdata[i];
        struct table *table = (struct table *)catalog_find(catalog, before->db, before->name);
        if (!table) {
            catalog_put(catalog, table = table_new(before->db, before->name));
            table->dropped = true;
            table->since = position_ref(catalog->since);
        }
        table_inherit(table, before);
        table_renew_revisions(table, before);
    }
    catalog_seal(catalog);
}

GPtrArray *catalog_list(const struct catalog *catalog)
{
    return name_map_values(&catalog->tables, "");
}

GPtrArray *catalog_list_database(const struct catalog *catalog, const char *db)
{
    g_autofree char *prefix = catalog_key(catalog, db, "");
    return name_map_values(&catalog->tables, prefix);
}

GPtrArray *catalog_needed_among(const struct catalog *catalog, const GPtrArray *tables, struct table_filter ruled)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    GPtrArray *needed = g_ptr_array_new();
    for (guint i = 0; i < tables->len; i++) {
        struct table *table = tables->pdata[i];
        if (!table->dropped && ruled.accepts(ruled.data, table->db, table->name, catalog->fold_case) &&
            g_hash_table_add(seen, table))
            g_ptr_array_add(needed, table);
    }
    for (guint i = 0; i < needed->len; i++) {
        const GPtrArray *keys = ((struct table *)needed->pdata[i])->foreign_keys;
        for (guint j = 0; j < keys->len; j++) {
            const struct foreign_key *key = keys->pdata[j];
            void *parent = lookup(catalog, &catalog->tables, key->parent_db, key->parent_name);
            if (parent && g_hash_table_add(seen, parent))
                g_ptr_array_add(needed, parent);
        }
    }
    return needed;
}

GPtrArray *catalog_needed(const struct catalog *catalog, struct table_filter ruled)
{
    g_autoptr(GPtrArray) all = catalog_list(catalog);
    return catalog_needed_among(catalog, all, ruled);
}

GPtrArray *catalog_changes(const struct catalog *catalog, const struct catalog *other)
{
    g_autoptr(GHashTable) keys = name_set_new();
    name_map_compare(&catalog->tables, &other->tables, keys);
    GPtrArray *changed = g_ptr_array_new();
    GHashTableIter iter;
    void *key = NULL;
    for (g_hash_table_iter_init(&iter, keys); g_hash_table_iter_next(&iter, &key, NULL);) {
        struct table *table = name_map_get(&catalog->tables, key);
        if (table)
            g_ptr_array_add(changed, table);
    }
    return changed;
}
