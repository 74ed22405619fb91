#include "cdc/stream/bindings.h"

#include "base/log.h"
#include "base/text.h"

enum { MAX_BOUND_TABLES = 20000 };

struct bound {
    struct bytes identity, definition; /* both in one copy */
    unsigned generation;
    struct table *table;   /* NULL if it is no concern of ours */
    struct layout *layout; /* NULL if its rows cannot be read */
    void *binding;
    const struct change_sink *sink;
    bool merge_known, merge;
};

struct mapped {
    uint64_t id;
    struct bound *bound;
};

struct bindings {
    const struct change_sink *sink;
    struct tracker *tracker;
    struct locale *locale;
    GHashTable *tables;
    struct bound *recent;
    struct catalog *catalog; /* what was bound in this generation was bound to this */
    unsigned generation;

    GArray *mapped; /* for the current statement */
    bool statement_ended;
    GArray *cells;
    GString *inflated;
};

static void bound_clear(struct bound *bound)
{
    if (bound->binding)
        bound->sink->unbind(bound->binding);
    layout_free(bound->layout);
    table_unref(bound->table);
    g_free((void *)bound->definition.data);
}

static void bound_free(void *bound)
{
    bound_clear(bound);
    g_free(bound);
}

struct bindings *bindings_new(const struct change_sink *sink, struct tracker *tracker, struct locale *locale)
{
    struct bindings *b = g_new(struct bindings, 1);
    *b = (struct bindings){.sink = sink, .tracker = tracker, .locale = locale};
    b->tables = g_hash_table_new_full(bytes_table_hash, bytes_table_equal, bound_free, NULL);
    b->mapped = g_array_new(FALSE, FALSE, sizeof(struct mapped));
    b->cells = g_array_new(FALSE, TRUE, sizeof(struct cell));
    b->inflated = g_string_new(NULL);
    return b;
}

void bindings_free(struct bindings *b)
{
    g_hash_table_unref(b->tables);
    catalog_unref(b->catalog);
    g_array_unref(b->mapped);
    g_array_unref(b->cells);
    g_string_free(b->inflated, TRUE);
    g_free(b);
}

static bool layout_bind(struct bindings *b, struct bound *bound, GError **error)
{
    struct layout *layout = bound->layout;
    bound->binding = b->sink->bind(b->sink->data, tracker_catalog(b->tracker), bound->table, layout);
    layout_plan_stops(layout);
    g_array_set_size(b->cells, MAX(b->cells->len, 2 * (guint)layout->count));
    for (size_t i = 0; i < layout->count; i++)
        if (layout->columns[i].printed && !locale_equip(b->locale, &layout->columns[i], error))
            return false;
    return true;
}

static bool table_bind(struct bindings *b, const struct table_map *map, bool mariadb, struct bound *bound,
                       GError **error)
{
    g_autofree char *db = g_utf8_make_valid((const char *)map->db.data, (gssize)map->db.size);
    g_autofree char *name = g_utf8_make_valid((const char *)map->name.data, (gssize)map->name.size);
    if (!tracker_confirm(b->tracker, db, name, error))
        return false;
    const struct catalog *catalog = tracker_catalog(b->tracker);
    if (!catalog_children(catalog, db, name) &&
        !b->sink->filter.accepts(b->sink->filter.data, db, name, catalog->fold_case))
        return true;
    bound->layout = layout_new(map, mariadb);
    if (bound->layout && !tracker_describe(b->tracker, db, name, bound->layout, error))
        return false;
    const struct table *table = catalog_find(tracker_catalog(b->tracker), db, name);
    bound->table = table ? table_ref(table) : table_new(db, name);
    if (tracker_hides_ddl(b->tracker, bound->table))
        tracker_report(b->tracker, b->sink, bound->table, true);
    if (bound->layout && bound->layout->named && !bound->layout->guessed)
        return layout_bind(b, bound, error);

    g_clear_pointer(&bound->layout, layout_free);
    log_warning("no known definition of %s.%s holds for these rows; sweeping its keys instead", db, name);
    return true;
}

static void generation_check(struct bindings *b)
{
    if (b->catalog != tracker_catalog(b->tracker)) {
        catalog_assign(&b->catalog, tracker_catalog(b->tracker));
        b->generation++;
        b->sink->catalog(b->sink->data, b->catalog);
    }
}

/* An entry is renewed in place, since the current statement may have mapped it already. */
static struct bound *bound_get(struct bindings *b, const struct table_map *map, bool mariadb, GError **error)
{
    generation_check(b);
    struct bound *bound = b->recent;
    if (!bound || !bytes_equal(bound->identity, map->identity))
        bound = g_hash_table_lookup(b->tables, &map->identity);
    /* Only binding it anew has a stale table read again. */
    if (bound && bound->generation == b->generation && bytes_equal(bound->definition, map->definition) &&
        !(bound->table && bound->table->stale))
        return bound;

    const uint8_t *copy = g_memdup2(map->definition.data, map->definition.size);
    struct bound fresh = {bytes_of(copy, map->identity.size), bytes_of(copy, map->definition.size), .sink = b->sink};
    if (!table_bind(b, map, mariadb, &fresh, error)) {
        bound_clear(&fresh);
        return NULL;
    }
    generation_check(b);
    fresh.generation = b->generation;
    if (bound) {
        bound_clear(bound);
        *bound = fresh;
    } else {
        bound = g_memdup2(&fresh, sizeof fresh);
        g_hash_table_add(b->tables, bound);
    }
    return bound;
}

bool bindings_map(struct bindings *b, const struct binlog_event *event, bool mariadb, GError **error)
{
    struct table_map map;
    if (!table_map_read(event, &map)) /* its rows will find no map, and be swept */
        return true;
    if (!(b->recent = bound_get(b, &map, mariadb, error)))
        return false;
    guint count = b->statement_ended ? 0 : b->mapped->len;
    b->statement_ended = false;
    if (b->mapped->len != count + 1)
        g_array_set_size(b->mapped, count + 1);
    g_array_index(b->mapped, struct mapped, count) = (struct mapped){map.id, b->recent};
    return true;
}

static bool rows_deliver(struct bindings *b, const struct bound *bound, const struct binlog_event *event)
{
    const struct change_sink *sink = b->sink;
    if (!bound->table || (bound->layout && !bound->binding))
        return false;
    if (bound->layout) {
        struct rows rows;
        if (rows_open(&rows, event, bound->layout, &g_array_index(b->cells, struct cell, 0), b->inflated)) {
            sink->rows(sink->data, bound->binding, &rows);
            if (!rows.data.bad)
                return true;
        }
        log_error("a row event of %s.%s is malformed or too large; sweeping its keys instead", bound->table->db,
                  bound->table->name);
    }
    sink->table(sink->data, tracker_catalog(b->tracker), bound->table, true);
    return true;
}

static struct bytes types_of(const struct bound *bound)
{
    struct cursor c = cursor_over(bound->definition);
    cursor_take(&c, bound->identity.size);
    return cursor_take(&c, cursor_packed(&c));
}

/* A MERGE table's rows come under its own name. Its base tables are mapped beside it, and any may hold them. */
static bool is_base_of(const struct bindings *b, const struct bound *base, struct bound *bound)
{
    if (base == bound || !base->table || !bytes_equal(types_of(base), types_of(bound)))
        return false;
    if (!bound->merge_known) {
        const char *db = (const char *)bound->identity.data + 1, *name = db + bound->identity.data[0] + 2;
        g_autofree char *valid_db = g_utf8_make_valid(db, bound->identity.data[0]),
                        *valid_name = g_utf8_make_valid(name, (uint8_t)name[-1]);
        bound->merge = tracker_is_merge(b->tracker, valid_db, valid_name);
        bound->merge_known = true;
    }
    return bound->merge;
}

bool bindings_rows(struct bindings *b, const struct binlog_event *event)
{
    enum { NO_TABLE = 0xffffff }; /* an empty event that only ends a statement */
    uint16_t flags = 0;
    uint64_t id = rows_table_id(event, &flags);
    struct bound *bound = NULL;
    for (guint i = b->mapped->len; i-- > 0 && !bound;)
        if (g_array_index(b->mapped, struct mapped, i).id == id)
            bound = g_array_index(b->mapped, struct mapped, i).bound;
    b->statement_ended = flags & ROWS_END_STATEMENT;
    if (!bound && id != NO_TABLE) {
        log_error("the binlog has rows without a table map; sweeping every rule");
        b->sink->everything(b->sink->data, tracker_catalog(b->tracker), NULL);
        return true;
    }
    bool concerned = false;
    for (guint i = 0; bound && i < b->mapped->len; i++) {
        const struct mapped *each = &g_array_index(b->mapped, struct mapped, i);
        if (each->id == id || is_base_of(b, each->bound, bound))
            concerned |= rows_deliver(b, each->bound, event);
    }
    return concerned;
}

void bindings_end_transaction(struct bindings *b)
{
    b->statement_ended = true;
    if (g_hash_table_size(b->tables) > MAX_BOUND_TABLES) {
        g_hash_table_remove_all(b->tables);
        g_array_set_size(b->mapped, 0);
        b->recent = NULL;
    }
}
