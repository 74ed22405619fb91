#include "cdc/stream/tracker.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "cdc/schema/load.h"
#include "cdc/schema/revision.h"
#include "cdc/schema/table_json.h"
#include "cdc/source/visible.h"

enum { MAX_VISIBILITY_WAIT_MS = 500, VISIBILITY_POLL_MS = 2 };

struct tracker {
    const struct log_range *range;
    const struct progress *progress;
    struct locale *locale;
    struct lookahead *lookahead;
    struct catalog *catalog;
    struct position *last_ddl; /* once this is visible, so is the DDL of every stale table */
    bool settled;              /* no table is stale */
};

struct tracker *tracker_new(const struct log_range *range, const struct progress *progress, struct locale *locale,
                            const struct catalog *catalog)
{
    struct tracker *t = g_new(struct tracker, 1);
    *t = (struct tracker){.range = range,
                          .progress = progress,
                          .locale = locale,
                          .lookahead = lookahead_new(range->settings, range->server, locale),
                          .catalog = catalog_ref(catalog),
                          .last_ddl = position_copy(progress->done)};
    return t;
}

void tracker_free(struct tracker *t)
{
    lookahead_free(t->lookahead);
    catalog_unref(t->catalog);
    position_unref(t->last_ddl);
    g_free(t);
}

const struct catalog *tracker_catalog(const struct tracker *t)
{
    return t->catalog;
}

struct lookahead *tracker_lookahead(const struct tracker *t)
{
    return t->lookahead;
}

static struct table *stale_copy(const struct table *table, bool stale)
{
    struct table *copy = table_copy(table);
    copy->stale = stale;
    return copy;
}

static bool is_unchanged(const struct catalog *old, const struct catalog *new, const struct table *table)
{
    const struct table *before = catalog_find(old, table->db, table->name);
    return before && table_equal(before, catalog_find(new, table->db, table->name));
}

/* `catalog` is not shared yet, and has the definition that replaces `before`. */
static void revision_put(const struct tracker *t, struct catalog *catalog, const struct table *before, bool unlogged)
{
    g_autoptr(Position) here = progress_seen(t->progress);
    struct table *table = table_copy(catalog_find(catalog, before->db, before->name));
    /* In a backlog the new type may be that of a later ALTER, which comes before the definition was read. */
    table_revise(table, before, unlogged ? here : table->since, unlogged);
    catalog_put(catalog, table);
}

void tracker_note_unlogged(struct tracker *t, const struct table *before)
{
    g_autoptr(Catalog) next = catalog_copy(t->catalog);
    revision_put(t, next, before, true);
    catalog_seal(next);
    catalog_assign(&t->catalog, next);
}

static bool declaration_retypes(const struct table *declared, const struct table *known)
{
    struct table as_present = {.columns = declared->former};
    return table_retypes(&as_present, known);
}

void tracker_note_former(struct tracker *t, const struct table *declared, bool unseen)
{
    const struct table *known = catalog_find(t->catalog, declared->db, declared->name);
    g_autoptr(Table) table = known ? table_succeed(known, declared) : table_copy(declared);
    if (unseen && known && known->dropped && declaration_retypes(declared, known))
        table_revise(table, declared, table->since, false);
    else if (known && known->former->len == table->former->len)
        return;
    if (!known) { /* there is no server to ask */
        table->stale = true;
        table->since = position_ref(t->last_ddl);
    }
    g_autoptr(Catalog) next = catalog_copy(t->catalog);
    catalog_put(next, g_steal_pointer(&table));
    catalog_seal(next);
    catalog_assign(&t->catalog, next);
}

/*
 * Each new definition takes its `stale` flag from the table given. With `keep_if_same`, the catalog is replaced only if
 * a definition differs, since a new catalog makes every table map be bound again.
 */
static bool tables_reload(struct tracker *t, const GPtrArray *tables, bool keep_if_same, GError **error)
{
    g_autoptr(Catalog) next = catalog_copy(t->catalog);
    if (!catalog_reload(next, t->range->server, tables, error))
        return false;
    for (guint i = 0; i < tables->len; i++) {
        const struct table *table = tables->pdata[i], *before = catalog_find(t->catalog, table->db, table->name);
        keep_if_same = keep_if_same && is_unchanged(t->catalog, next, table);
        if (before && table_retypes(catalog_find(next, table->db, table->name), before))
            revision_put(t, next, before, false);
    }
    catalog_seal(next);
    catalog_trim(next, t->progress->done);
    if (!keep_if_same)
        catalog_assign(&t->catalog, next);
    return true;
}

/* Probes with no history, so that source_visible() reports only what is certain and never estimates. */
static bool ddl_is_visible(struct tracker *t, bool *shown, GError **error)
{
    struct probe_history first = {0};
    g_autoptr(Position) visible = NULL;
    bool answered = source_visible(t->range->server, &first, &visible, error);
    position_unref(first.candidate);
    *shown = t->range->files || position_shows(visible, t->last_ddl);
    return answered;
}

/* With no server to ask, marks as stale each definition that was read before this DDL. */
static void tables_outdate(struct tracker *t, const GPtrArray *tables)
{
    g_autoptr(Catalog) next = catalog_copy(t->catalog);
    for (guint i = 0; i < tables->len; i++) {
        const struct table *table = tables->pdata[i];
        if (table->since && !position_covers(table->since, t->last_ddl))
            catalog_put(next, stale_copy(table, true));
    }
    catalog_seal(next);
    catalog_assign(&t->catalog, next);
}

bool tracker_redefine(struct tracker *t, const GPtrArray *tables, bool wait, GError **error)
{
    position_unref(t->last_ddl);
    t->last_ddl = progress_seen(t->progress);
    if (!t->range->server) {
        tables_outdate(t, tables);
        return true;
    }
    bool shown = false;
    for (int64_t deadline_ms = clock_ms() + MAX_VISIBILITY_WAIT_MS;; g_usleep(VISIBILITY_POLL_MS * 1000UL)) {
        if (!ddl_is_visible(t, &shown, error))
            return false;
        if (shown || !wait || clock_ms() >= deadline_ms)
            break;
    }
    g_autoptr(GPtrArray) marked = g_ptr_array_new_with_free_func(table_unref);
    for (guint i = 0; i < tables->len; i++)
        g_ptr_array_add(marked, stale_copy(tables->pdata[i], !shown));
    t->settled &= shown;
    return tables_reload(t, marked, false, error);
}

bool tracker_brackets_statement(struct tracker *t, const struct table *before, const struct table *after)
{
    const struct position *at = t->progress->done;
    /* A re-read starts with the latest catalog, so its `before` fails here and a pending sweep is asked for again. */
    if (t->range->files || before->stale || after->stale || !position_covers(at, before->since))
        return false;
    bool holds = false;
    return lookahead_holds(t->lookahead, t->catalog, after, at, &holds, NULL) && holds;
}

bool tracker_foresees(struct tracker *t, const struct table *after, unsigned effects, bool in_doubt)
{
    const struct position *at = t->progress->done;
    if (t->range->files || !lookahead_read(t->lookahead, t->catalog, at, after->since, NULL))
        return in_doubt;
    return lookahead_finds(t->lookahead, t->catalog, after->db, after->name, at, effects);
}

bool tracker_confirm(struct tracker *t, const char *db, const char *name, GError **error)
{
    if (t->settled || !t->range->server)
        return true;
    /* The rows of CREATE TABLE ... SELECT are in the same transaction as the DDL, so they do not show its end. */
    const struct table *written =
        position_covers(t->progress->done, t->last_ddl) ? catalog_find(t->catalog, db, name) : NULL;
    g_autoptr(GPtrArray) all = name_map_values(&t->catalog->stale, ""),
                         stale = g_ptr_array_new_with_free_func(table_unref);
    bool shown = true;
    if (all->len && !ddl_is_visible(t, &shown, error))
        return false;
    for (guint i = 0; i < all->len; i++)
        g_ptr_array_add(stale, stale_copy(all->pdata[i], !shown && all->pdata[i] != written));
    t->settled = shown;
    return !stale->len || tables_reload(t, stale, true, error);
}

static bool labels_decode(struct tracker *t, struct column *column, GError **error)
{
    const struct charmap *map = NULL;
    if (!locale_charmap(t->locale, column->charset, &map, error))
        return false;
    for (guint i = 0; i < column->labels->len; i++) {
        g_autoptr(GBytes) logged = column->labels->pdata[i];
        g_autoptr(GString) label = g_string_new(NULL);
        struct bytes text = bytes_of(g_bytes_get_data(logged, NULL), g_bytes_get_size(logged));
        bool decoded = column->charset && charset_decode(column->charset, map, text, label);
        column->labels->pdata[i] = decoded ? g_bytes_new(label->str, label->len) : NULL;
    }
    return true;
}

/* For a table that no statement has redefined, so a difference in its columns comes from DDL that we did not see. */
static bool table_reload(struct tracker *t, const char *db, const char *name, bool keep_if_same, GError **error)
{
    g_autoptr(Table) before = table_ref(catalog_find(t->catalog, db, name));
    g_autoptr(GPtrArray) one = g_ptr_array_new_with_free_func(table_unref);
    g_ptr_array_add(one, table_new(db, name));
    if (!tables_reload(t, one, keep_if_same, error))
        return false;
    if (before && !t->range->files && !table_has_same_columns(before, catalog_find(t->catalog, db, name))) {
        table_report_unlogged(before);
        tracker_note_unlogged(t, before);
    }
    return true;
}

/*
 * Binlog files may be older than the server's log, or from another server. Reading ahead then fails, and the definition
 * is assumed to hold; the caller still checks its column types against the table map.
 */
static bool definition_holds(struct tracker *t, const struct table *table, bool *holds, GError **error)
{
    const struct position *at = t->progress->done;
    if (!t->range->files)
        return lookahead_holds(t->lookahead, t->catalog, table, at, holds, error);
    if (position_covers(at, table->since) ||
        (t->range->server && lookahead_holds(t->lookahead, t->catalog, table, at, holds, NULL)))
        return true;
    log_warning("the columns of %s.%s are known only from after these files; if they were reordered since, run "
                "`unstale sweep` instead",
                table->db, table->name);
    *holds = true;
    return true;
}

bool tracker_describe(struct tracker *t, const char *db, const char *name, struct layout *layout, GError **error)
{
    struct server *server = t->range->server;
    const struct table *table = catalog_find(t->catalog, db, name);
    /* After a failover, the log may never come to the place where the old server's definition was read. */
    bool foreign = server && table && !t->range->files && !g_str_equal(table->since->server, server->id) &&
                   !position_covers(t->progress->done, table->since);
    if (server && (!table || foreign) && !table_reload(t, db, name, false, error))
        return false;
    table = catalog_find(t->catalog, db, name);
    if (layout->named) {
        for (size_t i = 0; i < layout->count; i++)
            if (layout->columns[i].labels && !labels_decode(t, &layout->columns[i], error))
                return false;
        if (table)
            table_decorate(table, layout);
        return true;
    }
    /* If a definition should hold but does not fit the table map, DDL ran with sql_log_bin=0: read it once more. */
    for (int reloads = 0; table && !table->stale; reloads++) {
        bool holds = true;
        if (!definition_holds(t, table, &holds, error))
            return false;
        if (!holds || table_describe(table, layout) || reloads || !server)
            break;
        if (!table_reload(t, db, name, true, error))
            return false;
        table = catalog_find(t->catalog, db, name);
    }
    return true;
}

bool tracker_hides_ddl(const struct tracker *t, const struct table *table)
{
    g_autoptr(Position) here = table->revisions ? progress_seen(t->progress) : NULL;
    return table_hides_ddl(table, here);
}

void tracker_report(const struct tracker *t, const struct change_sink *sink, const struct table *table, bool cascades)
{
    g_autoptr(Position) here = progress_seen(t->progress);
    g_autoptr(GPtrArray) earlier = table_earlier_forms(table, here);
    for (guint i = 0; i < earlier->len; i++)
        sink->table(sink->data, t->catalog, earlier->pdata[i], cascades);
    sink->table(sink->data, t->catalog, table, cascades);
}

bool tracker_is_merge(const struct tracker *t, const char *db, const char *name)
{
    return !t->range->server || table_is_merge(t->range->server, db, name);
}
