#include "cdc/schema/catalog.h"

#include "base/text.h"
#include "cdc/schema/table_json.h"

enum { FORMAT_VERSION = 1, MAX_DROPPED_KEPT = 1000 };

struct catalog *catalog_new(bool fold_case, const char *time_zone, const struct position *since)
{
    struct catalog *catalog = g_atomic_rc_box_new0(struct catalog);
    catalog->tables = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, table_unref);
    catalog->children = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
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
    GHashTableIter iter;
    void *key = NULL, *table = NULL;
    for (g_hash_table_iter_init(&iter, catalog->tables); g_hash_table_iter_next(&iter, &key, &table);)
        g_hash_table_insert(copy->tables, g_strdup(key), table_ref(table));
    return copy;
}

static void catalog_clear(void *pointer)
{
    struct catalog *catalog = pointer;
    g_hash_table_unref(catalog->children);
    g_hash_table_unref(catalog->tables);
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

static void *lookup(const struct catalog *catalog, GHashTable *index, const char *db, const char *name)
{
    g_autofree char *key = catalog_key(catalog, db, name);
    return g_hash_table_lookup(index, key);
}

const struct table *catalog_find(const struct catalog *catalog, const char *db, const char *name)
{
    return lookup(catalog, catalog->tables, db, name);
}

const GPtrArray *catalog_children(const struct catalog *catalog, const char *db, const char *name)
{
    return lookup(catalog, catalog->children, db, name);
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
    g_hash_table_replace(catalog->tables, catalog_key(catalog, table->db, table->name), table);
}

void catalog_seal(struct catalog *catalog)
{
    GHashTableIter iter;
    void *pointer = NULL;
    g_hash_table_remove_all(catalog->children);
    for (g_hash_table_iter_init(&iter, catalog->tables); g_hash_table_iter_next(&iter, NULL, &pointer);) {
        const struct table *table = pointer;
        for (guint i = 0; !table->dropped && i < table->foreign_keys->len; i++) {
            const struct foreign_key *key = table->foreign_keys->pdata[i];
            GPtrArray *children = lookup(catalog, catalog->children, key->parent_db, key->parent_name);
            if (!children) {
                children = g_ptr_array_new();
                g_hash_table_insert(catalog->children, catalog_key(catalog, key->parent_db, key->parent_name),
                                    children);
            }
            if (!children->len || children->pdata[children->len - 1] != table)
                g_ptr_array_add(children, pointer);
        }
    }
}

static int latest_first(const void *left, const void *right)
{
    const struct table *a = *(struct table *const *)left, *b = *(struct table *const *)right;
    return position_covers(b->since, a->since) - position_covers(a->since, b->since);
}

void catalog_trim(struct catalog *catalog, const struct position *at)
{
    g_autoptr(GPtrArray) gone = g_ptr_array_new();
    GHashTableIter iter;
    void *key = NULL, *pointer = NULL;
    for (g_hash_table_iter_init(&iter, catalog->tables); g_hash_table_iter_next(&iter, &key, &pointer);) {
        const struct table *table = pointer;
        if (table->dropped && !table->stale && position_covers(at, table->since) &&
            !g_hash_table_contains(catalog->children, key))
            g_ptr_array_add(gone, pointer);
    }
    if (gone->len <= MAX_DROPPED_KEPT)
        return;
    g_ptr_array_sort(gone, latest_first);
    for (guint i = MAX_DROPPED_KEPT; i < gone->len; i++) {
        const struct table *table = gone->pdata[i];
        if (position_covers(table->since, catalog->since)) /* so that its DROP still sweeps, if it is read again */
            position_assign(&catalog->since, table->since);
        g_autofree char *name = catalog_key(catalog, table->db, table->name);
        g_hash_table_remove(catalog->tables, name);
    }
}

void catalog_resume(struct catalog *catalog, const struct catalog *saved)
{
    GHashTableIter iter;
    void *pointer = NULL;
    for (g_hash_table_iter_init(&iter, saved->tables); g_hash_table_iter_next(&iter, NULL, &pointer);) {
        struct table *table = table_copy(pointer);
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
    GHashTableIter iter;
    void *pointer = NULL;
    for (g_hash_table_iter_init(&iter, old->tables); g_hash_table_iter_next(&iter, NULL, &pointer);) {
        const struct table *before = pointer;
        struct table *table = (struct table *)catalog_find(catalog, before->db, before->name);
        if (!table) {
            catalog_put(catalog, table = table_new(before->db, before->name));
            table->dropped = true;
            table->since = position_ref(catalog->since);
        }
        table_inherit(table, before);
    }
}

static int table_compare(const void *left, const void *right)
{
    const struct table *a = *(struct table *const *)left, *b = *(struct table *const *)right;
    return g_str_equal(a->db, b->db) ? strcmp(a->name, b->name) : strcmp(a->db, b->db);
}

GPtrArray *catalog_list(const struct catalog *catalog)
{
    GPtrArray *list = g_ptr_array_new();
    GHashTableIter iter;
    void *table = NULL;
    for (g_hash_table_iter_init(&iter, catalog->tables); g_hash_table_iter_next(&iter, NULL, &table);)
        g_ptr_array_add(list, table);
    g_ptr_array_sort(list, table_compare);
    return list;
}

GPtrArray *catalog_needed(const struct catalog *catalog, struct table_filter ruled)
{
    g_autoptr(GPtrArray) all = catalog_list(catalog);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    GPtrArray *needed = g_ptr_array_new();
    for (guint i = 0; i < all->len; i++) {
        struct table *table = all->pdata[i];
        if (!table->dropped && ruled.accepts(ruled.data, table->db, table->name, catalog->fold_case) &&
            g_hash_table_add(seen, table))
            g_ptr_array_add(needed, table);
    }
    for (guint i = 0; i < needed->len; i++) {
        const GPtrArray *keys = ((struct table *)needed->pdata[i])->foreign_keys;
        for (guint j = 0; j < keys->len; j++) {
            const struct foreign_key *key = keys->pdata[j];
            void *parent = lookup(catalog, catalog->tables, key->parent_db, key->parent_name);
            if (parent && g_hash_table_add(seen, parent))
                g_ptr_array_add(needed, parent);
        }
    }
    return needed;
}

static bool line_write(FILE *file, json_t *taken)
{
    json_auto_t *json = taken;
    return json && json_dumpf(json, file, JSON_COMPACT) == 0 && fputc('\n', file) != EOF;
}

bool catalog_write(const struct catalog *catalog, FILE *file)
{
    g_autoptr(GPtrArray) tables = catalog_list(catalog);
    g_autofree const char **fingerprints = (const char **)g_hash_table_get_keys_as_array(catalog->accepted, NULL);
    json_t *accepted = json_array();
    for (const char **fingerprint = fingerprints; *fingerprint; fingerprint++)
        json_array_append_new(accepted, json_string(*fingerprint));
    bool written =
        line_write(file, json_pack("{si si sb ss so so}", "version", FORMAT_VERSION, "tables", (int)tables->len,
                                   "fold_case", catalog->fold_case, "time_zone", catalog->time_zone, "since",
                                   position_to_json(catalog->since), "accepted", accepted));
    const struct position *since = catalog->since;
    for (guint i = 0; written && i < tables->len; i++) {
        const struct table *table = tables->pdata[i];
        json_t *json = table_to_json(table);
        if (table->since != since) /* a table without one has that of the line above */
            json_object_set_new(json, "since", position_to_json(table->since));
        since = table->since;
        written = line_write(file, json);
    }
    return written;
}

struct catalog *catalog_read(FILE *file)
{
    json_auto_t *header = json_loadf(file, JSON_DISABLE_EOF_CHECK, NULL);
    int version = 0, count = 0, fold_case = 0;
    const char *time_zone = NULL;
    json_t *since_json = NULL, *accepted = NULL;
    if (json_unpack(header, "{si si sb ss so so}", "version", &version, "tables", &count, "fold_case", &fold_case,
                    "time_zone", &time_zone, "since", &since_json, "accepted", &accepted) != 0 ||
        version != FORMAT_VERSION)
        return NULL;
    g_autoptr(Position) since = position_from_json(since_json);
    g_autoptr(Catalog) catalog = catalog_new(fold_case, time_zone, since);
    for (size_t i = 0; i < json_array_size(accepted); i++)
        if (json_is_string(json_array_get(accepted, i)))
            g_hash_table_add(catalog->accepted, g_strdup(json_string_value(json_array_get(accepted, i))));
    for (int i = 0; i < count && since; i++) {
        json_auto_t *json = json_loadf(file, JSON_DISABLE_EOF_CHECK, NULL);
        struct table *table = table_from_json(json);
        if (!table)
            return NULL;
        if (json_object_get(json, "since")) {
            position_unref(since);
            since = position_from_json(json_object_get(json, "since"));
        }
        table->since = position_ref(since);
        catalog_put(catalog, table);
    }
    catalog_seal(catalog);
    return since && catalog->since ? g_steal_pointer(&catalog) : NULL;
}
