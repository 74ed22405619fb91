#include "cdc/schema/catalog_file.h"

#include "cdc/schema/table_json.h"

enum { FORMAT_VERSION = 2 };

static bool line_write(FILE *file, json_t *taken)
{
    json_auto_t *json = taken;
    return json && json_dumpf(json, file, JSON_COMPACT) == 0 && fputc('\n', file) != EOF;
}

static json_t *accepted_to_json(const struct catalog *catalog)
{
    g_autofree const char **fingerprints = (const char **)g_hash_table_get_keys_as_array(catalog->accepted, NULL);
    json_t *accepted = json_array();
    for (const char **fingerprint = fingerprints; *fingerprint; fingerprint++)
        json_array_append_new(accepted, json_string(*fingerprint));
    return accepted;
}

static json_t *removed_to_json(const struct catalog *catalog, const struct catalog *written)
{
    g_autoptr(GPtrArray) replaced = catalog_changes(written, catalog);
    json_t *removed = json_array();
    for (guint i = 0; i < replaced->len; i++) {
        const struct table *table = replaced->pdata[i];
        if (!catalog_find(catalog, table->db, table->name))
            json_array_append_new(removed, json_pack("[ss]", table->db, table->name));
    }
    return removed;
}

/* So that the tenants' copies of one table follow each other, and share their columns. */
static int name_first(const void *left, const void *right)
{
    const struct table *a = *(struct table *const *)left, *b = *(struct table *const *)right;
    return g_str_equal(a->name, b->name) ? strcmp(a->db, b->db) : strcmp(a->name, b->name);
}

bool catalog_write(const struct catalog *catalog, const struct catalog *written, FILE *file)
{
    g_autoptr(GPtrArray) tables = written ? catalog_changes(catalog, written) : catalog_list(catalog);
    g_ptr_array_sort(tables, name_first);
    bool fine =
        line_write(file, json_pack("{si si sb ss so so so*}", "version", FORMAT_VERSION, "tables", (int)tables->len,
                                   "fold_case", catalog->fold_case, "time_zone", catalog->time_zone, "since",
                                   position_to_json(catalog->since), "accepted", accepted_to_json(catalog), "removed",
                                   written ? removed_to_json(catalog, written) : NULL));
    const struct position *since = catalog->since;
    for (guint i = 0; fine && i < tables->len; i++) {
        const struct table *table = tables->pdata[i];
        json_t *json = table_to_json(table, i ? tables->pdata[i - 1] : NULL);
        if (table->since != since) /* a table without one has that of the line above */
            json_object_set_new(json, "since", position_to_json(table->since));
        since = table->since;
        fine = line_write(file, json);
    }
    return fine;
}

static json_t *line_read(FILE *file)
{
    char *line = NULL;
    size_t room = 0;
    ssize_t size = getline(&line, &room, file);
    json_t *json = size > 0 ? json_loadb(line, (size_t)size, 0, NULL) : NULL;
    free(line);
    return json;
}

/* The catalog with only the header's facts changed, or NULL. *count is the number of tables that follow. */
static struct catalog *header_read(FILE *file, const struct catalog *earlier, int *count)
{
    json_auto_t *header = line_read(file);
    int version = 0, fold_case = 0;
    const char *time_zone = NULL, *db = NULL, *name = NULL;
    json_t *since_json = NULL, *accepted = NULL, *removed = NULL;
    if (json_unpack(header, "{si si sb ss so so s?o}", "version", &version, "tables", count, "fold_case", &fold_case,
                    "time_zone", &time_zone, "since", &since_json, "accepted", &accepted, "removed", &removed) != 0 ||
        version < 1 || version > FORMAT_VERSION)
        return NULL;
    g_autoptr(Position) since = position_from_json(since_json);
    if (!since)
        return NULL;
    struct catalog *catalog = catalog_new(earlier ? earlier->fold_case : fold_case, time_zone, since);
    if (earlier)
        catalog->tables = name_map_copy(&earlier->tables);
    for (size_t i = 0; i < json_array_size(accepted); i++)
        if (json_is_string(json_array_get(accepted, i)))
            g_hash_table_add(catalog->accepted, g_strdup(json_string_value(json_array_get(accepted, i))));
    for (size_t i = 0; i < json_array_size(removed); i++)
        if (json_unpack(json_array_get(removed, i), "[ss]", &db, &name) == 0)
            catalog_remove(catalog, db, name);
    return catalog;
}

static struct catalog *section_read(FILE *file, const struct catalog *earlier)
{
    int count = 0;
    g_autoptr(Catalog) catalog = header_read(file, earlier, &count);
    const struct table *above = NULL;
    for (int i = 0; catalog && i < count; i++) {
        json_auto_t *json = line_read(file);
        g_autoptr(Table) table = table_from_json(json, above);
        const json_t *since = json_object_get(json, "since");
        if (!table ||
            !(table->since = since ? position_from_json(since) : position_ref(above ? above->since : catalog->since)))
            return NULL;
        above = table;
        catalog_put(catalog, g_steal_pointer(&table));
    }
    return g_steal_pointer(&catalog);
}

struct catalog *catalog_read(FILE *file)
{
    g_autoptr(Catalog) catalog = NULL;
    for (struct catalog *next; (next = section_read(file, catalog)); catalog = next)
        catalog_unref(catalog);
    if (!catalog || !feof(file))
        return NULL;
    catalog_seal(catalog);
    return g_steal_pointer(&catalog);
}
